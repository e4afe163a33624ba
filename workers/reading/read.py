"""From proposals to tables, and to what they say of people."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from workers.core.errors import BadInput
from workers.core.wording import counted
from workers.reading.currencies import needs_converting
from workers.reading.dates import MOMENT
from workers.reading.events import purchase_sign
from workers.reading.orders import Lines, event_names, read_lines
from workers.reading.overlap import is_superseded
from workers.reading.people import People, read_users
from workers.reading.proposal import Proposal
from workers.reading.roles import IGNORE, ORDERS, REFUSALS
from workers.reading.table import Table, plain_table

# With no other roles, the rows of a log are events as they stand.
PLAIN_EVENTS = {"customer", "email", "item", "time", "event", "amount", "dwell_seconds", "order", "currency", IGNORE}


@dataclass
class Read:
    """All that was read from an upload. Several sources may give the same table.

    Those made from orders come first, so that a customer file's details replace theirs.
    """

    tables: list[Table]
    people: list[People]


def read_all(proposals: list[Proposal]) -> Read:
    read = Read([], [])
    for proposal in sorted(proposals, key=lambda one: one.table in ("users", REFUSALS)):
        if proposal.table == IGNORE:
            continue
        _check_shape(proposal)
        if proposal.table in ("users", REFUSALS):
            table, people = read_users(proposal)
            read.tables.append(table)
            read.people.append(people)
        elif _holds_order_lines(proposal):
            tables, people = read_lines(proposal)
            read.tables += tables
            read.people.append(people)
        else:
            read.tables.append(_plain(proposal))
    return read


def _holds_order_lines(proposal: Proposal) -> bool:
    """Whether a source needs its orders, statuses or currencies worked out, and is not plain events."""
    if proposal.table != "events":
        return proposal.table == ORDERS
    is_plain = set(proposal.roles.values()) <= PLAIN_EVENTS and len(proposal.columns("amount")) <= 1
    return not is_plain or needs_converting(proposal)


def _check_shape(proposal: Proposal) -> None:
    """Refuse a source if most rows have more cells than its header, or if any has and it holds consent."""
    source = proposal.source
    # Dropping a row that says "opted out" would put its user in exports.
    has_consent = proposal.column("consent") or proposal.column("refusal") or proposal.table == REFUSALS
    if source.overlong_rows > source.rows.height or (source.overlong_rows and has_consent):
        raise BadInput(
            f"{source.name} has {counted(source.overlong_rows, 'row')} with more cells than its header. "
            "Put quote marks around values that hold the separator."
        )


def _plain(proposal: Proposal) -> Table:
    table = plain_table(proposal)
    if table.name == "events":
        table.rows = _plain_events(proposal, table)
    table.rows = table.rows.drop("part")
    return table


def _plain_events(proposal: Proposal, table: Table) -> pl.DataFrame:
    rows = table.rows
    if header := proposal.column("event"):
        rows = rows.with_columns(event=event_names(proposal, rows["event"].alias(header)))
        rows = rows.filter(pl.col("event").ne_missing(IGNORE))
    if "item_id" not in rows.columns:
        rows = rows.with_columns(item_id=pl.lit(None, pl.String))
    if proposal.source.is_folder:
        return rows
    needed = pl.DataFrame(schema={"order_id": pl.String, "timestamp": MOMENT})
    same = [name for name in ("user_id", "event", "value") if name in rows.columns]
    is_refund = purchase_sign(rows.columns).eq_missing(-1)
    compared = pl.concat([rows, needed], how="diagonal").with_columns(is_refund=is_refund)
    kept = rows.filter(~is_superseded(compared, same))
    if kept.height < rows.height:
        table.notes.append(f"{counted(rows.height - kept.height, 'row')} left out: a later download has them too")
    return kept


def sure_people(proposals: list[Proposal]) -> Iterator[People]:
    """The people and consent answers that are beyond doubt in sources that still have open questions."""
    for proposal in proposals:
        doubts = {doubt.about for doubt in proposal.doubts}
        may_hold_consent = bool(proposal.meanings) or proposal.table == REFUSALS
        if "who" in doubts or "table" in doubts or not may_hold_consent:
            continue
        doubted = [doubt.column for doubt in proposal.doubts if doubt.about == "consent"]
        sure = proposal.without(doubted)
        with suppress(BadInput):
            if proposal.table in ("users", REFUSALS):
                _, people = read_users(sure.without(sure.columns("time")))
                yield people
            elif _holds_order_lines(proposal):
                yield Lines(sure).customers().as_people()
