"""What a column's values show it to be, going by a sample."""

import polars as pl

from workers.core.errors import BadInput
from workers.reading.contacts import parse_emails, parse_phones
from workers.reading.dates import parse_dates, parse_timestamps
from workers.reading.numbers import parse_numbers
from workers.reading.proposal import Proposal
from workers.reading.source import Source
from workers.reading.values import parse_flags
from workers.reading.words import header_rank

NUMBERS = {"quantity", "price", "amount", "subtotal", "total", "discount", "tax", "shipping", "refunded"}
CLOCK = r"^\d\d?:\d\d(:\d\d)?\s*([aApP][mM])?$"


def _mostly(found: pl.Series, sample: pl.Series, share: float = 0.5) -> bool:
    return found.count() > share * len(sample)


def holds_emails(sample: pl.Series) -> bool:
    return _mostly(parse_emails(sample), sample)


def holds_numbers(sample: pl.Series) -> bool:
    return any(_mostly(parse_numbers(sample, mark), sample, 0.8) for mark in ".,")


def holds_dates(sample: pl.Series, even_as_numbers: bool = False) -> bool:
    parse = parse_timestamps if even_as_numbers else parse_dates
    try:
        return _mostly(parse(sample.head(200), "day-first"), sample.head(200))
    except BadInput:  # Such as a mix of two orders of day and month, which reading the column will report.
        return True


def holds_flags(sample: pl.Series) -> bool:
    return not sample.is_empty() and not parse_flags(sample).has_nulls()


def fits(role: str, sample: pl.Series) -> bool:
    """Whether the values bear out a header that names this role. An empty column contradicts nothing."""
    if sample.is_empty():
        return True
    if role == "email":
        return parse_emails(sample).count() > 0
    if role == "phone":
        return parse_phones(sample.head(200), None).count() > 0
    if role == "clock":
        return bool(sample.str.contains(CLOCK).all())
    if role in ("time", "updated", "cancelled"):
        return not sample.str.contains(CLOCK).all() and holds_dates(sample, even_as_numbers=True)
    return holds_numbers(sample) if role in NUMBERS else True


def named(source: Source, role: str, among: list[str] | None = None) -> list[str]:
    """The columns whose header and values both say this role: those with any values, and then the surest, first."""
    ranks = {header: header_rank(role, header) for header in (source.headers if among is None else among)}
    found = [header for header, rank in ranks.items() if rank is not None and fits(role, source.sample(header))]
    return sorted(found, key=lambda header: (source.sample(header).is_empty(), ranks[header]))


def assign_named(proposal: Proposal, *roles: str) -> None:
    """Give each role that no column has yet to the best free column that is named for it."""
    for role in roles:
        if not proposal.column(role) and (found := named(proposal.source, role, proposal.free)):
            proposal.assign(found[0], role)
