"""E-mail addresses and phone numbers, each in one spelling so that they can be matched."""

import hashlib
from contextlib import suppress

import phonenumbers
import polars as pl

from workers.reading.values import as_text, unguarded

EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
PHONE = r"^\+?[\d\s().\-/‑–]{7,24}$"
COUNTRY_HEADER = r"(^|_)(country(_code)?|land)$"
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


def parse_phones(column: pl.Series, country: str | None, countries: pl.Series | None = None) -> pl.Series:
    """E.164. A local number is read in its row's country, else in `country`, else left as bare digits."""
    text = unguarded(column).str.replace(r"(?i)\s*(x|ext\.?)\s*\d+$|^tel:", "")
    text = text.set(~text.str.contains(PHONE).fill_null(True), None)
    digits = text.str.replace("(0)", "", literal=True).str.replace_all(r"[^\d+]", "")
    digits = digits.str.replace(r"^(\+0*|00)", "+")
    digits = digits.set(~digits.str.contains(r"^\+?\d{7,15}$").fill_null(True), None)
    regions = pl.lit(country, pl.String)
    if countries is not None:
        names = as_text(countries)
        codes = {name: country_code(name) for name in names.drop_nulls().unique().head(1000)}
        regions = pl.lit(names.replace_strict(codes, default=None, return_dtype=pl.String)).fill_null(regions)
    numbers = digits.to_frame("digits").with_columns(region=regions)
    local = numbers.drop_nulls().filter(~pl.col("digits").str.starts_with("+")).unique()
    local = local.with_columns(full=pl.Series([_international(*row) for row in local.rows()], dtype=pl.String))
    joined = numbers.join(local, on=["digits", "region"], how="left", maintain_order="left")
    return joined["full"].fill_null(joined["digits"]).alias(column.name)


def country_code(name: str) -> str | None:
    """ISO's two letters, from those, its three, or the English name."""
    import pycountry

    with suppress(LookupError):
        return pycountry.countries.lookup({"uk": "GB"}.get(name.lower(), name)).alpha_2
    return None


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
