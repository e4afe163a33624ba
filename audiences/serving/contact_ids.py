"""Users named by e-mail or phone. That needs a right, since an answer would tell that its owner is a customer."""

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
    """Whether this user must pass for a stranger. What is plainly a contact is refused, whoever's it is."""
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
    """The ids of the person who has this e-mail or phone, their main one first; or else the one for a stranger."""
    if not _is_plainly_a_contact(user_id):
        return [user_id]
    people = directory(universe.identity.path)
    plain_id = as_plain_id(universe, user_id)
    if people.person(plain_id) in people.forgotten:  # It must not lead to whoever shared their phone.
        return [plain_id]
    contacts, ids = _ids_by_contact(universe.identity.path)
    wanted = standard_spelling(user_id)
    return ids[bisect_left(contacts, wanted) : bisect_right(contacts, wanted)].to_list() or [plain_id]


def as_plain_id(universe: Universe, user_id: str) -> str:
    """Their id in the logs where no contact is looked up. Forgetting finds a phone only in its standard spelling."""
    people = directory(universe.identity.path)
    if people.key(user_id) != NOBODY or people.person(user_id) in people.forgotten:
        return user_id
    return standard_spelling(user_id)


def standard_spelling(user_id: str) -> str:
    """An e-mail or phone as the identity table would hold it."""
    if user_id.startswith("+") and (digits := _phone_digits(user_id)):
        return f"+{digits}"
    return as_stored(user_id)


@lru_cache(maxsize=4)
def _ids_by_contact(identity: Path) -> tuple[pl.Series, pl.Series]:
    """Sorted by contact. A placeholder names nobody, nor does a phone that several people share."""
    users = read_identity(identity)
    emails = users.filter(~pl.col("email_is_placeholder")).with_columns(contact="email")
    phones = users.filter(pl.n_unique("person").over("phone") == 1).with_columns(contact="phone")
    is_merged_guest = pl.col("merged_into").is_not_null()
    has_another_id = pl.col("user_id") != pl.col("contact")
    rows = pl.concat([emails, phones]).drop_nulls("contact").sort("contact", is_merged_guest, has_another_id, "key")
    return rows["contact"], rows["user_id"]


def _is_plainly_a_contact(user_id: str) -> bool:
    return "@" in user_id or (user_id.startswith("+") and bool(_phone_digits(user_id)))


def _phone_digits(user_id: str) -> str:
    digits = PHONE_PUNCTUATION.sub("", user_id).lstrip("0")
    return digits if digits.isdigit() and len(digits) >= MIN_PHONE_DIGITS else ""


def _may_be_a_phone(identity: Path, user_id: str, digits: str) -> bool:
    """Where users go by phones, strangers are hidden too, or a customer would be whoever live events do not move."""
    key = directory(identity).key(user_id)
    if key == NOBODY:
        return _has_bare_phone_ids(identity)
    users = read_identity(identity)
    phone = users["phone"][bisect_left(users["key"], key)] or ""
    return phone.endswith(digits)


@lru_cache(maxsize=4)
def _has_bare_phone_ids(identity: Path) -> bool:
    user_id = pl.col("user_id")
    is_bare_phone = id_is_a_phone(user_id) & ~user_id.str.starts_with("+")
    return read_identity(identity).drop_nulls("phone").select(is_bare_phone.any()).item()
