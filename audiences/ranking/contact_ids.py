"""User ids that are e-mails or phones. An answer about one would tell that its owner is a customer."""

import re
from bisect import bisect_left

from django.core.exceptions import PermissionDenied

from audiences.accounts import access
from audiences.models import Account, Universe
from workers.tables.directory import NOBODY, directory
from workers.tables.identity import read_identity

PHONE_PUNCTUATION = re.compile(r"[\s+().-]")
MIN_PHONE_DIGITS = 7


def is_hidden(account: Account, universe: Universe, user_id: str) -> bool:
    """Whether this user must pass for a stranger. What is plainly a contact is refused, whoever's it is."""
    digits = _phone_digits(user_id)
    is_contact = "@" in user_id or (bool(digits) and user_id.startswith("+"))
    # Bare digits may as well be a customer number, so refusing only the phones among them would be an answer too.
    is_bare_phone = bool(digits) and not is_contact and _phone_of(universe, user_id).endswith(digits)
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


def _phone_of(universe: Universe, user_id: str) -> str:
    identity = universe.identity.path
    key = directory(identity).key(user_id)
    if key == NOBODY:
        return ""
    users = read_identity(identity)
    return users["phone"][bisect_left(users["key"], key)] or ""
