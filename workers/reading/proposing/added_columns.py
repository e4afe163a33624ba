"""What a log says outside its columns, in its files' names or inside JSON, made into columns that can have a role."""

import json
import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from workers.reading.proposal import Proposal
from workers.reading.proposing.evidence import columns_named_for
from workers.reading.proposing.statuses import NOT_PAID, mentions
from workers.reading.roles import IGNORE, MONEY, ORDERS
from workers.reading.source import FILE_NAME, Source
from workers.reading.values import as_text
from workers.reading.words import header_rank, unqualified

AMOUNT_IN_JSON = r'(?i)(revenue|amount|total|price|"value)"\s*:\s*"?-?\d'
PARSED_CELLS = 200
ROLES_IN_JSON = (*MONEY, "quantity", "currency")


def add_columns(proposal: Proposal) -> None:
    """Add to a log a column for each amount inside JSON cells, and one for file names that may be statuses."""
    if proposal.layout or proposal.table not in (ORDERS, "events"):
        return
    source = proposal.source
    columns = [field for header in _with_amounts_in_json(source) for field in _fields(source.rows[header])]
    keys = source.part_keys or [source.key]
    if proposal.table == ORDERS and (len(set(keys)) > 1 or mentions(keys[0], NOT_PAID)):
        columns.append(pl.Series(FILE_NAME, keys).gather(source.part))
    if columns:
        proposal.source = replace(source, rows=source.rows.with_columns(columns))


def _with_amounts_in_json(source: Source) -> list[str]:
    """The columns with amounts inside JSON. None count if the file has a plain column of amounts."""
    objects = [header for header in source.headers if source.rows[header].dtype == pl.String]
    objects = [header for header in objects if source.sample(header).str.contains(r"^[\[{]").any()]
    if not objects or any(columns_named_for(source, role) for role in MONEY):
        return []
    return [header for header in objects if source.rows[header].str.contains(AMOUNT_IN_JSON).any()]


def _fields(cells: pl.Series) -> list[pl.Series]:
    """A column for each key of these JSON cells that names an amount, a quantity or a currency."""
    keys: set[str] = set()
    for cell in cells.filter(cells.str.contains(AMOUNT_IN_JSON)).head(PARSED_CELLS):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(cell)
            keys.update(parsed if isinstance(parsed, dict) else ())
    wanted = [key for key in sorted(keys) if _role_of(key) and re.fullmatch(r"[\w$ ]+", key)]
    return [as_text(cells.str.json_path_match(f"$['{key}']")).alias(f"{key} (in {cells.name})") for key in wanted]


def _role_of(key: str) -> str | None:
    return next((role for role in ROLES_IN_JSON if header_rank(role, key) is not None), None)


def doubt_amounts_in_json(proposal: Proposal) -> None:
    """Give the columns that were taken from JSON their roles, and ask a person to confirm them."""
    if proposal.layout:
        return
    for column in _with_amounts_in_json(proposal.source):
        fields = [header for header in proposal.source.headers if header.endswith(f" (in {column})")]
        roles = {header: _role_of(unqualified(header)) or IGNORE for header in fields}
        if set(roles.values()).isdisjoint(MONEY) and not any(map(proposal.column, MONEY)):
            proposal.doubt_role(column, "has amounts nested in JSON, which cannot be read", [IGNORE])
        doubted = {doubt.column for doubt in proposal.doubts}
        for header, role in roles.items():
            proposal.assign(header, role)
            if role != "currency" and header not in doubted:
                proposal.doubt_role(header, "was found inside JSON, and may say what was paid", [role, IGNORE])
