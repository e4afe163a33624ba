"""Which columns say what happened and when: the kind of event, or an order's status."""

import polars as pl

from workers.reading.consent import NO, YES
from workers.reading.events import PURCHASES, REFUNDS, is_known
from workers.reading.layout import plain_name
from workers.reading.names import as_names, as_words
from workers.reading.proposal import MAX_VALUES, Proposal, value_counts
from workers.reading.proposing.evidence import assign_named, holds_dates, holds_flags, holds_numbers, named
from workers.reading.proposing.tables import event_column
from workers.reading.roles import IGNORE, MEANINGS, MONEY, ORDERS
from workers.reading.words import WORDS, has_words, header_rank, is_word, names_any_role

NOT_PAID = ("pending", "cancelled", "refunded", "refund")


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
    if (time := proposal.column("time")) and not proposal.source.sample(time).str.contains(":").any():
        assign_named(proposal, "clock")


def propose_event(proposal: Proposal) -> None:
    if not proposal.column("event"):
        found = [event_column(proposal.source, proposal.free), *named(proposal.source, "event", proposal.free)]
        if header := next(filter(None, found), None):
            proposal.assign(header, "event")


def give_event_meanings(proposal: Proposal) -> None:
    """An unknown name is kept as it is, unless it may be a purchase or a refund."""
    if not (header := proposal.column("event")):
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
        return (
            "" if may_be_money and not is_known(name) and not keeps_meaning and len(counts) <= MAX_VALUES else "other"
        )

    proposal.give_meanings(header, counts, {name: meaning(name) for name in counts}, ", ".join(MEANINGS["event"]))


def propose_statuses(proposal: Proposal) -> None:
    if not proposal.layout:
        for header in proposal.free:
            if _is_status(proposal, header):
                proposal.assign(header, "status")
        if not proposal.column("status") and proposal.table == ORDERS and not _is_in_english(proposal):
            _doubt_few_words(proposal)
    columns = proposal.columns("status")
    has_payment_status = any(header_rank("status", header) == 0 for header in columns)
    for header in columns:
        counts = value_counts(proposal.rows[header], as_words)
        if len(counts) > MAX_VALUES and header not in proposal.answered:
            del proposal.roles[header]
            continue
        # Where the payment has a status of its own, the rest can only add what is known to undo a sale.
        is_aside = has_payment_status and header_rank("status", header) != 0 and header_rank("status", header) != 1
        is_aside |= header_rank("perhaps_status", header) is not None and "_" in plain_name(header)
        proposed = {value: status_meaning(header, value) or "nothing" * is_aside for value in counts}
        if "" in proposed:
            proposed[""] = "" if header == columns[0] and _has_orders_without_status(proposal) else "nothing"
        if not proposal.column("refunded") and not _has_refund_rows(proposal):
            # How much came back is not in the file.
            proposed |= {value: "" for value in proposed if value.startswith("partial") and "refund" in value}
        proposal.give_meanings(header, counts, proposed, ", ".join(MEANINGS["status"]))


def _is_in_english(proposal: Proposal) -> bool:
    return any(has_words("patterns", "english", header) for header in proposal.source.headers)


def _doubt_few_words(proposal: Proposal) -> None:
    """Under a header that cannot be read, any column of a few words may be the status."""
    for header in proposal.free:
        sample = proposal.source.sample(header)
        is_few_words = 2 <= sample.n_unique() <= min(8, len(sample) / 3) and not holds_numbers(sample)
        if is_few_words and not names_any_role(header):
            proposal.doubt_role(header, "may say which orders were paid", ["status", IGNORE])


def _is_status(proposal: Proposal, header: str) -> bool:
    sample = proposal.source.sample(header)
    if sample.is_empty() or sample.n_unique() > MAX_VALUES:
        return False
    if header_rank("status", header) is not None:
        return True
    if holds_flags(sample):
        return (
            status_meaning(header, "yes") in ("paid", "cancelled", "refunded", "refund")
            and "ship" not in header.lower()
        )
    meanings = [status_meaning(header, value) for value in as_words(proposal.rows[header].drop_nulls().unique())]
    if header_rank("perhaps_status", header) is not None:
        is_a_ledger = any(has_words("patterns", "of_a_ledger", value) for value in sample.unique())
        return is_a_ledger or any(meaning in ("paid", *NOT_PAID) for meaning in meanings)
    # "Credit" is as often a way to pay.
    is_undone = any(meaning in ("cancelled", "refunded") for meaning in meanings)
    return is_undone and not plain_name(header).startswith(("lineitem", "line_item"))


def status_meaning(header: str, value: str) -> str:
    """ "" where it is not known. Under a header such as "Returned", a yes means what the header does."""
    if value in (*YES, *NO):
        meaning = status_meaning("", plain_name(header).removeprefix("is_").removeprefix("was_"))
        if value in YES or not meaning:
            return meaning
        return "pending" if meaning == "paid" else "nothing"
    word = value.removeprefix("wc_")
    return next((meaning for meaning in WORDS["statuses"] if is_word("statuses", meaning, word)), "")


def _has_orders_without_status(proposal: Proposal) -> bool:
    """While others have one that says they were paid. An order's later lines and a refund's row often have none."""
    columns = proposal.columns("status")
    said = {
        status_meaning(header, value)
        for header in columns
        for value in as_words(proposal.source.sample(header)).unique()
    }
    if "paid" not in said:
        return False
    is_blank = pl.all_horizontal(pl.col(columns).is_null())
    if not (order := proposal.column("order")):
        return proposal.rows.select((is_blank & ~_is_negative(proposal)).any()).item()
    lines = proposal.rows.select(order=order, is_blank=is_blank, is_negative=_is_negative(proposal))
    follows_a_status = pl.col("order").eq_missing(pl.when(~pl.col("is_blank")).then("order").forward_fill())
    unexplained = lines.filter("is_blank", ~follows_a_status, ~pl.col("is_negative"))
    return not unexplained.join(lines.filter(~pl.col("is_blank")), on="order", how="anti").is_empty()


def _has_refund_rows(proposal: Proposal) -> bool:
    return proposal.rows.select(_is_negative(proposal).any()).item()


def _is_negative(proposal: Proposal) -> pl.Expr:
    columns = [header for role in ("quantity", *MONEY) for header in proposal.columns(role)]
    signs = [pl.col(header).cast(pl.String).str.contains(r"[-−(]").fill_null(False) for header in columns]
    return pl.any_horizontal(pl.lit(False), *signs)
