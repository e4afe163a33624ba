"""E-mail addresses and phone numbers, each in one spelling so that they can be matched."""

import hashlib
from contextlib import suppress

import phonenumbers
import polars as pl

from workers.tables.values import unguarded

EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
PHONE = r"^\+?[\d\s().\-/‑–]{7,24}$"
SHA256 = r"^[0-9a-fA-F]{64}$"


def parse_emails(column: pl.Series) -> pl.Series:
    bare = unguarded(column).str.to_lowercase().str.replace(r"^.*<(.+)>$|^mailto:", "$1").str.strip_chars(" ;,")
    return bare.set(~bare.str.contains(EMAIL).fill_null(True), None)


def gmail_canonical(emails: pl.Series) -> pl.Series:
    """Gmail ignores dots and a +suffix, and Google hashes addresses without them."""
    email = pl.col(emails.name)
    local = email.str.extract(r"^([^+@]*)").str.replace_all(".", "", literal=True)
    domain = email.str.extract(r"(@(?:gmail|googlemail)\.com)$")
    return emails.to_frame().select(pl.coalesce(local + domain, email)).to_series()


def parse_phones(column: pl.Series, country: str | None) -> pl.Series:
    """E.164, or bare digits for a local number when the country is unknown."""
    text = unguarded(column).str.replace(r"(?i)\s*(x|ext\.?)\s*\d+$|^tel:", "")
    text = text.set(~text.str.contains(PHONE).fill_null(True), None)
    digits = text.str.replace("(0)", "", literal=True).str.replace_all(r"[^\d+]", "")
    digits = digits.str.replace(r"^(\+0*|00)", "+")
    digits = digits.set(~digits.str.contains(r"^\+?\d{7,15}$").fill_null(True), None)
    if country is None:
        return digits
    local = digits.filter(~digits.str.starts_with("+")).unique()
    return digits.replace(local, pl.Series([_international(number, country) for number in local], dtype=pl.String))


def _international(digits: str, country: str) -> str:
    # A spreadsheet drops the + of an international number.
    for spelling in (digits, "+" + digits):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(spelling, country)
            if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
                return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return digits


def commonest_country(phones: pl.Series) -> str | None:
    """Where most of the international numbers among these are from."""
    codes = []
    for phone in phones.filter(phones.str.starts_with("+")).head(1000):
        with suppress(phonenumbers.NumberParseException):
            codes.append(phonenumbers.parse(phone).country_code or 0)
    return phonenumbers.region_code_for_country_code(max(sorted(set(codes)), key=codes.count)) if codes else None


def local_country(phones: pl.Series) -> str | None:
    """The country of the local numbers: that of the international ones, if those are most or the rest fit it."""
    country, local = commonest_country(phones), phones.filter(~phones.str.starts_with("+"))
    if not country or len(local) <= phones.count() / 2:
        return country
    valid = 0
    for phone in local.head(200):
        with suppress(phonenumbers.NumberParseException):
            valid += phonenumbers.is_valid_number(phonenumbers.parse(phone, country))
    return country if valid > 0.8 * len(local.head(200)) else None


def sha256(values: pl.Series) -> pl.Series:
    digests = [value and hashlib.sha256(value.encode()).hexdigest() for value in values.to_list()]
    return pl.Series(values.name, digests, pl.String)
