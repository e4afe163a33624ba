"""User ids that are e-mails or phones. An answer about one would tell that its owner is a customer."""

import re
from bisect import bisect_left
from functools import lru_cache
from pathlib import Path

import polars as pl
from django.core.exceptions import PermissionDenied

from audiences.accounts import access
from audiences.models import Account, Universe
from workers.exports.naming import id_is_a_phone
from workers.tables.directory import NOBODY, directory
from workers.tables.identity import read_identity

PHONE_PUNCTUATION = re.compile(r"[\s+().-]")
MIN_PHONE_DIGITS = 7


def is_hidden(account: Account, universe: Universe, user_id: str) -> bool:
    """Whether this user must pass for a stranger. What is plainly a contact is refused, whoever's it is."""
    digits = _phone_digits(user_id)
    is_contact = "@" in user_id or (bool(digits) and user_id.startswith("+"))
    # Bare digits may as well be a customer number, so refusing only the phones among them would be an answer too.
    is_bare_phone = bool(digits) and not is_contact and _may_be_a_phone(universe.identity.path, user_id, digits)
    if not (is_contact or is_bare_phone) or "contacts" in access.rights(account, universe):
        return False
    if is_contact:
        raise PermissionDenied(
            f"Naming a user by e-mail or phone needs the “contacts” right in {universe}. An admin can grant it."
        )
    return True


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
