"""Which columns say what kind of event a row is, when it happened, and in which order."""

import polars as pl

from workers.reading.events import PURCHASES, REFUNDS, is_known
from workers.reading.layout import plain_name
from workers.reading.names import as_names
from workers.reading.proposal import MAX_VALUES, Proposal, value_counts
from workers.reading.proposing.evidence import assign_named, columns_named_for, holds_dates
from workers.reading.proposing.figures import Figures
from workers.reading.proposing.tables import event_column
from workers.reading.roles import MEANINGS, MONEY, WHO
from workers.reading.words import has_words, is_understood

MIN_DISTINCT_CODES = 10


def propose_time(proposal: Proposal) -> None:
    assign_named(proposal, "time", "cancelled")
    if not proposal.column("time") and proposal.wants("time"):
        dated = [header for header in proposal.free if holds_dates(proposal.source.sample(header))]
        dated = [header for header in dated if not {"birth", "birthday", "dob"} & set(plain_name(header).split("_"))]
        if dated:
            proposal.assign(dated[0], "time")
        if len(dated) > 1:
            proposal.doubt_role(
                dated[0], f"has dates, and so has “{dated[1]}”. One must say when it happened", ["time"]
            )
    time = proposal.column("time")
    if time and not proposal.source.sample(time).str.contains(":").any():
        assign_named(proposal, "clock")


def propose_event(proposal: Proposal) -> None:
    if not proposal.column("event"):
        found = [
            event_column(proposal.source, proposal.free),
            *columns_named_for(proposal.source, "event", proposal.free),
        ]
        if header := next(filter(None, found), None):
            proposal.assign(header, "event")


def give_event_meanings(proposal: Proposal) -> None:
    """Give each event's name a meaning. An unknown one is kept as it is, unless it may be a purchase or a refund."""
    header = proposal.column("event")
    if not header:
        return
    counts = value_counts(proposal.rows[header].drop_nulls(), as_names)
    has_purchases = not counts.keys().isdisjoint(PURCHASES)
    needs_purchases = not has_purchases and (any(map(proposal.column, MONEY)) or not any(map(is_known, counts)))
    keeps_meaning = proposal.is_documented and plain_name(header) == "event"

    def meaning(name: str) -> str:
        if name in PURCHASES:
            # Beside another word for a purchase, this is only the step before it.
            is_a_step = name == "checkout" and len(counts.keys() & PURCHASES) > 1 and not keeps_meaning
            return "cart" if is_a_step else "purchase"
        if name in REFUNDS:
            return "refund"
        may_be_money = needs_purchases or name.isdigit() or has_words("patterns", "about_money", name)
        must_ask = may_be_money and not is_known(name) and not keeps_meaning and len(counts) <= MAX_VALUES
        return "" if must_ask else "other"

    proposal.give_meanings(header, counts, {name: meaning(name) for name in counts}, ", ".join(MEANINGS["event"]))


def propose_order_by_values(proposal: Proposal) -> None:
    """Find the order number under any header: it is a code that always goes with one customer at one time."""
    if proposal.layout or not proposal.wants("order") or not proposal.column("time"):
        return
    if not any(columns_named_for(proposal.source, role) for role in MONEY):
        return
    figures = Figures(proposal)
    visit = pl.concat_str(figures.text(*WHO).fill_null(""), figures.text("time"))
    for header in sorted(proposal.free, key=lambda header: plain_name(header) != "id"):
        is_id = plain_name(header) == "id"
        if not is_id and (is_understood(header) or not _holds_codes(proposal.source.sample(header))):
            continue
        rows = pl.select(code=figures.rows[header], visit=visit)
        if rows["code"].has_nulls() or _counts_rows(rows["code"]):
            continue
        codes = rows["code"].n_unique()
        # Beside products, a code on each row is the line's own, unless each visit has one line.
        is_of_lines = codes == rows.height > rows["visit"].n_unique() and any(map(proposal.column, ("item", "title")))
        if codes == rows.drop_nulls().n_unique() and not is_of_lines:
            proposal.assign(header, "order")
            return


def _holds_codes(sample: pl.Series) -> bool:
    """Whether the values look like order numbers: they have digits and, unlike amounts, are all of one length."""
    is_coded = sample.str.contains(r"^[#\w-]*\d{3}[\w-]*$").all() and sample.str.len_chars().n_unique() == 1
    return is_coded and sample.n_unique() >= MIN_DISTINCT_CODES and not holds_dates(sample)


def _counts_rows(cells: pl.Series) -> bool:
    """Whether a column only numbers the rows, starting again in each download."""
    numbers = cells.cast(pl.Int64, strict=False)
    return numbers[0] in (0, 1) and numbers.diff().drop_nulls().eq(1).all()
