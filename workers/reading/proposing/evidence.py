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
# Parsing dates and phones is slow, so only this many of a sample are tried.
PARSED_CELLS = 200


def _mostly(found: pl.Series, sample: pl.Series, share: float = 0.5) -> bool:
    return found.count() > share * len(sample)


def holds_emails(sample: pl.Series) -> bool:
    return _mostly(parse_emails(sample), sample)


def holds_numbers(sample: pl.Series) -> bool:
    return any(_mostly(parse_numbers(sample, mark), sample, share=0.8) for mark in ".,")


def holds_dates(sample: pl.Series, even_as_numbers: bool = False) -> bool:
    parse = parse_timestamps if even_as_numbers else parse_dates
    sample = sample.head(PARSED_CELLS)
    try:
        return _mostly(parse(sample, "day-first"), sample)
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
        return parse_phones(sample.head(PARSED_CELLS), None).count() > 0
    if role == "clock":
        return bool(sample.str.contains(CLOCK).all())
    if role in ("time", "updated", "cancelled"):
        return not sample.str.contains(CLOCK).all() and holds_dates(sample, even_as_numbers=True)
    return holds_numbers(sample) if role in NUMBERS else True


def columns_named_for(source: Source, role: str, among: list[str] | None = None) -> list[str]:
    """The columns whose header names a role and whose values fit it. Filled ones come first, then the surest named."""
    headers = source.headers if among is None else among
    ranks = {header: header_rank(role, header) for header in headers}
    found = [header for header, rank in ranks.items() if rank is not None and fits(role, source.sample(header))]
    return sorted(found, key=lambda header: (source.sample(header).is_empty(), ranks[header]))


def assign_named(proposal: Proposal, *roles: str) -> None:
    """Give each role that no column has yet to the best free column that is named for it."""
    for role in roles:
        if proposal.column(role):
            continue
        if found := columns_named_for(proposal.source, role, proposal.free):
            proposal.assign(found[0], role)
