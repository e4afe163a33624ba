"""Look users up by e-mail or phone (a contact). That needs a right, since an answer reveals who is a customer."""

import re
from bisect import bisect_left, bisect_right
from functools import lru_cache
from pathlib import Path

import polars as pl
from django.core.exceptions import PermissionDenied

from audiences.core.accounts.models import Account
from audiences.universes import access
from audiences.universes.models import Universe
from workers.exports.naming import id_is_a_phone
from workers.universe.directory import NOBODY, as_stored, directory
from workers.universe.identity import read_identity

PHONE_PUNCTUATION = re.compile(r"[\s+().-]")
MIN_PHONE_DIGITS = 7


def is_hidden(account: Account, universe: Universe, user_id: str) -> bool:
    """Whether to treat this user as a stranger, because the id may be a contact that the account may not look up.

    An id that is plainly a contact raises PermissionDenied instead, whether or not it is a customer's.
    """
    if not may_be_a_contact(universe, user_id) or "contacts" in access.rights(account, universe):
        return False
    if _is_plainly_a_contact(user_id):
        raise PermissionDenied(
            f"Naming a user by e-mail or phone needs the “contacts” right in {universe}. An admin can grant it."
        )
    # Bare digits may as well be a customer number, so refusing only the phones among them would be an answer too.
    return True


def may_be_a_contact(universe: Universe, user_id: str) -> bool:
    if _is_plainly_a_contact(user_id):
        return True
    digits = _phone_digits(user_id)
    return bool(digits) and _may_be_a_phone(universe.identity.path, user_id, digits)


def ids_of(universe: Universe, user_id: str) -> list[str]:
    """The ids of the person with this e-mail or phone, their main one first. Any other id stands for itself."""
    if not _is_plainly_a_contact(user_id):
        return [user_id]
    people = directory(universe.identity.path)
    plain_id = as_plain_id(universe, user_id)
    if people.person(plain_id) in people.forgotten:  # It must not lead to whoever shared their phone.
        return [plain_id]
    contacts, ids = _ids_by_contact(universe.identity.path)
    wanted = standard_spelling(user_id)
    start = bisect_left(contacts, wanted)
    stop = bisect_right(contacts, wanted)
    return ids[start:stop].to_list() or [plain_id]


def as_plain_id(universe: Universe, user_id: str) -> str:
    """The id to log them under when no contact is looked up.

    A stranger's is put in its standard spelling, since forgetting finds a phone only in that one.
    """
    people = directory(universe.identity.path)
    if people.key(user_id) != NOBODY or people.person(user_id) in people.forgotten:
        return user_id
    return standard_spelling(user_id)


def standard_spelling(user_id: str) -> str:
    """An e-mail or phone as the identity table would hold it."""
    digits = _phone_digits(user_id)
    if digits and user_id.startswith("+"):
        return f"+{digits}"
    return as_stored(user_id)


@lru_cache(maxsize=4)
def _ids_by_contact(identity: Path) -> tuple[pl.Series, pl.Series]:
    """Sorted contacts, and the user id beside each. Placeholder e-mails and shared phones are left out."""
    users = read_identity(identity)
    emails = users.filter(~pl.col("email_is_placeholder")).with_columns(contact="email")
    phones = users.filter(pl.n_unique("person").over("phone") == 1).with_columns(contact="phone")
    is_merged_guest = pl.col("merged_into").is_not_null()
    has_another_id = pl.col("user_id") != pl.col("contact")
    rows = pl.concat([emails, phones]).drop_nulls("contact")
    # Within a contact, the person's main id comes first.
    rows = rows.sort("contact", is_merged_guest, has_another_id, "key")
    return rows["contact"], rows["user_id"]


def _is_plainly_a_contact(user_id: str) -> bool:
    return "@" in user_id or (user_id.startswith("+") and bool(_phone_digits(user_id)))


def _phone_digits(user_id: str) -> str:
    """Its digits without leading zeros, or blank if it does not look like a phone number."""
    digits = PHONE_PUNCTUATION.sub("", user_id).lstrip("0")
    return digits if digits.isdigit() and len(digits) >= MIN_PHONE_DIGITS else ""


def _may_be_a_phone(identity: Path, user_id: str, digits: str) -> bool:
    """Whether an id of bare digits is its user's phone number.

    An unknown id counts as one if any user's id does. Otherwise a caller could tell customers from strangers, since
    only strangers' scores would respond to live events.
    """
    key = directory(identity).key(user_id)
    if key == NOBODY:
        return _has_bare_phone_ids(identity)
    users = read_identity(identity)
    row = bisect_left(users["key"], key)
    phone = users["phone"][row] or ""
    return phone.endswith(digits)


@lru_cache(maxsize=4)
def _has_bare_phone_ids(identity: Path) -> bool:
    user_id = pl.col("user_id")
    is_bare_phone = id_is_a_phone(user_id) & ~user_id.str.starts_with("+")
    return read_identity(identity).drop_nulls("phone").select(is_bare_phone.any()).item()
