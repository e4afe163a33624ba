"""Answers as a command or a program gives them, checked and put as a `Recipe` takes them."""

import math
from collections.abc import Collection
from typing import Any

from workers.core.errors import BadInput
from workers.reading.layout import plain_name
from workers.reading.recipe import ANY
from workers.reading.roles import IGNORE, MEANINGS, PROFILE, ROLE_OF_COLUMN, ROLES, ROLES_OF
from workers.reading.sources import key_of
from workers.reading.words import value_key

CONSENT_ROLES = ("consent", "refusal", IGNORE)
ALL_MEANINGS = list(dict.fromkeys(meaning for meanings in MEANINGS.values() for meaning in meanings))


def parse_answers(
    roles: Collection[tuple[str, str]] = (),
    consent: Collection[tuple[str, str]] = (),
    values: Collection[tuple[str, str]] = (),
    tables: Collection[tuple[str, str]] = (),
) -> dict[str, Any]:
    """Check answers given as options, and return them in the form that `Recipe.with_answers` takes.

    The pairs are: ("[table.]role", column) in `roles`, (column, role) in `consent`, ("column:value", meaning) in
    `values`, and (file, table) in `tables`.
    """
    answers: dict[str, Any] = {"mapping": {}, "roles": {}, "consent": {}, "meanings": {}, "tables": {}}
    for name, header in roles:
        _add_role(answers, name, header)
    for header, role in consent:
        answers["consent"][plain_name(header)] = _check(role, CONSENT_ROLES, "--consent")
    for name, meaning in values:
        header, colon, value = name.rpartition(":")
        if not colon:
            raise BadInput(f"--value takes COLUMN:VALUE=MEANING, and “{name[:60]}” has no colon.")
        answers["meanings"].setdefault(plain_name(header), {})[value_key(value)] = checked_meaning(meaning)
    for file, table in tables:
        answers["tables"][key_of(file.rpartition(", sheet ")[2])] = _check(table, ROLES_OF, "--table")
        if "." in file and ", sheet " not in file:
            # For an upload in which two kinds of file have one key.
            answers["tables"][plain_name(file)] = table
    return {name: given for name, given in answers.items() if given}


def _add_role(answers: dict[str, Any], name: str, header: str) -> None:
    """Record one `--map [table.]role=header` in the part of the recipe that holds that kind of role."""
    table, _, role = name.rpartition(".")
    role = ROLE_OF_COLUMN.get(role, role)
    if table:
        _check(table, ROLES_OF, "--map")
        _check(role, (*ROLES_OF[table], IGNORE), "--map")
    else:
        _check(role, ROLES, "--map")
    column = plain_name(header)
    if role in ("consent", "refusal") and header:
        answers["consent"][column] = role
    elif role in (IGNORE, PROFILE):
        answers["roles"].setdefault(table or ANY, {})[column] = role
        answers["consent"][column] = None
    elif table:
        answers["mapping"][f"{table}.{role}"] = header
    else:
        answers["mapping"][role] = header


def checked_meaning(meaning: str) -> str:
    """A meaning as it is saved. It must be a known word, or a currency's rate above zero."""
    try:
        rate = float(meaning)
    except ValueError:
        return _check(meaning, ALL_MEANINGS, "--value")
    if not math.isfinite(rate) or rate <= 0:
        raise BadInput(f"A currency's rate must be above zero, and “{meaning[:20]}” is not.")
    return f"{rate:.10g}"


def _check(word: str, allowed: Collection[str], option: str) -> str:
    if word not in allowed:
        raise BadInput(f"{option} does not know “{word[:40]}”. Choose from: {', '.join(allowed)}.")
    return word
