"""The random number from which a test's treated and control groups are drawn."""

import secrets


def new_salt() -> int:
    return secrets.randbits(62)
