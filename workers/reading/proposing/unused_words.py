"""Columns of a few words that have no role in an orders file, and may say which of its rows are sales."""

import polars as pl

from workers.reading.currencies import money_column
from workers.reading.layout import plain_name
from workers.reading.proposal import Proposal
from workers.reading.proposing.evidence import holds_dates, holds_flags, holds_numbers
from workers.reading.proposing.figures import Figures
from workers.reading.proposing.statuses import UNDONE, is_negative, mentions, own_statuses
from workers.reading.roles import IGNORE, PROFILE, WHO
from workers.reading.source import FILE_NAME, SAMPLE
from workers.reading.words import has_words, header_rank, is_understood

FEW_VALUES = 8
# With fewer rows of a kind, any column may go with it by chance.
MIN_ROWS = 3


def doubt_unused_words(proposal: Proposal) -> None:
    if proposal.layout or not proposal.wants("status"):
        return
    doubted = {doubt.column for doubt in proposal.doubts}
    for header in proposal.free:
        if header in doubted:
            continue
        if why := _why_doubted(proposal, header):
            proposal.doubt_role(header, why, ["status", IGNORE])


def _why_doubted(proposal: Proposal, header: str) -> str:
    """Why an unused column may be a status, or "" if there is no reason to think so."""
    if header == FILE_NAME:
        why = "tells apart files with the same orders at other times or amounts, so one may hold refunds"
        return why if _restates_orders(proposal) else ""
    sample = proposal.source.sample(header)
    if not 1 <= sample.n_unique() <= FEW_VALUES or holds_dates(sample):
        return ""
    if holds_numbers(sample) and (not holds_flags(sample) or has_words("patterns", "harmless_number", header)):
        return ""
    if plain_name(header).startswith(("lineitem", "line_item")):
        return ""
    if any(mentions(value, UNDONE) for value in sample.unique()):
        return "speaks of refunds or cancellations, and has no role"
    if not 2 <= sample.n_unique() <= len(sample) / 3 or _is_descriptive(proposal, header):
        return ""
    if not own_statuses(proposal):
        return "may say which orders were paid"
    if _goes_with_kind(proposal, header):
        return "goes with the kind of each row, so it may say which are sales"
    return ""


def _is_descriptive(proposal: Proposal, header: str) -> bool:
    if header_rank(PROFILE, header) is not None and "state" in plain_name(header):
        is_in_an_address = any(has_words("patterns", "of_an_address", one) for one in proposal.source.headers)
        return is_in_an_address or proposal.source.sample(header).str.contains("^[A-Z]{2,3}$").all()
    if has_words("patterns", "of_an_outcome", header):
        return has_words("patterns", "descriptive", header)
    return is_understood(header)


def _goes_with_kind(proposal: Proposal, header: str) -> bool:
    """Whether its value tells if a row is negative, or has no amount, or no product."""
    rows = Figures(proposal).rows.drop_nulls(header)
    gaps = [pl.col(one).is_null() for one in (money_column(proposal), proposal.column("item")) if one]
    for kind in (is_negative(proposal), *gaps):
        pairs = rows.select(value=header, kind=kind)
        has_both_kinds = MIN_ROWS <= pairs["kind"].sum() <= pairs.height - MIN_ROWS
        if has_both_kinds and pairs.n_unique() == pairs["value"].n_unique():
            return True
    return False


def _restates_orders(proposal: Proposal) -> bool:
    """Whether the smallest file has other files' orders and customers, but mostly not their times and amounts."""
    order = proposal.column("order")
    who = next(filter(None, map(proposal.column, WHO)), None)
    details = [header for header in (proposal.column("time"), money_column(proposal)) if header]
    if not order or not who or not details:
        return False
    smallest = proposal.rows[FILE_NAME].value_counts(sort=True)[FILE_NAME][-1]
    is_smallest = pl.col(FILE_NAME) == smallest
    rows = proposal.rows.select(FILE_NAME, order, who, *details)
    ours = rows.filter(is_smallest).head(SAMPLE)
    theirs = rows.filter(~is_smallest, pl.col(order).is_in(ours[order].implode()))
    shared = ours.join(theirs, on=[order, who], how="semi")
    changed = shared.join(theirs, on=[order, who, *details], how="anti", nulls_equal=True)
    return changed.height > max(ours.height / 2, MIN_ROWS - 1)
