"""Which columns say what became of an order, and what their values mean."""

from dataclasses import replace

import polars as pl

from workers.reading.consent import NO, YES
from workers.reading.layout import plain_name
from workers.reading.names import as_names, as_words
from workers.reading.proposal import MAX_VALUES, Proposal, value_counts
from workers.reading.proposing.evidence import holds_flags
from workers.reading.proposing.figures import Figures
from workers.reading.roles import MEANINGS, MONEY
from workers.reading.source import FILE_NAME
from workers.reading.words import WORDS, has_words, header_rank, is_word, spelt

UNDONE = ("cancelled", "refunded", "refund")
NOT_PAID = ("pending", *UNDONE)
# What `header_rank` gives for the payment's status, for the order's, and for a kind of row such as "Type".
PAYMENT_RANK = 0
ORDER_RANK = 1
ROW_KIND_RANK = 2


def propose_statuses(proposal: Proposal) -> None:
    if not proposal.layout:
        for header in proposal.free:
            if _is_status(proposal, header):
                proposal.assign(header, "status")
    for header in proposal.columns("status"):
        counts = value_counts(proposal.rows[header], as_words)
        if len(counts) > MAX_VALUES and header not in proposal.answered:
            del proposal.roles[header]
            continue
        if header == FILE_NAME:
            proposed = _meanings_of_files(list(counts))
        else:
            proposed = _meanings(proposal, header, list(counts))
        proposal.give_meanings(header, counts, proposed, ", ".join(MEANINGS["status"]))


def propose_statuses_of_purchases(proposal: Proposal) -> None:
    """Propose statuses in a log of several kinds of event, going only by its purchases and refunds."""
    event = proposal.column("event")
    has_status = proposal.column("status") or any(map(_is_named_as_status, proposal.free))
    if not event or not has_status:
        return
    names = [name for name, meaning in proposal.meanings[event].items() if meaning in ("purchase", "refund")]
    is_sale = as_names(proposal.rows[event]).is_in(names)
    source = proposal.source
    sales = replace(source, rows=source.rows.filter(is_sale), part=source.part.filter(is_sale), _samples={})
    # The copy shares its roles, meanings and doubts with the proposal.
    propose_statuses(replace(proposal, source=sales))


def _is_named_as_status(header: str) -> bool:
    return any(header_rank(role, header) is not None for role in ("status", "perhaps_status"))


def own_statuses(proposal: Proposal) -> list[str]:
    """The columns of statuses that the file itself has."""
    return [header for header in proposal.columns("status") if header != FILE_NAME]


def _meanings(proposal: Proposal, header: str, values: list[str]) -> dict[str, str]:
    """The proposed meaning of each value of a status column, or "" where a person must say."""
    columns = own_statuses(proposal)
    rank = header_rank("status", header)
    # Where the payment has a status of its own, the rest can only add what is known to undo a sale.
    is_secondary = rank not in (PAYMENT_RANK, ORDER_RANK) and any(
        header_rank("status", one) == PAYMENT_RANK for one in columns
    )
    is_secondary |= header_rank("perhaps_status", header) is not None and "_" in plain_name(header)
    proposed = {value: status_meaning(header, value) for value in values}
    if is_secondary:
        proposed |= {value: "nothing" for value in values if not proposed[value] and not mentions(value, UNDONE)}
    kinds = [value for value in values if value and status_meaning(header, value) in ("", "nothing")]
    if len(kinds) > 1 and rank == ROW_KIND_RANK and not proposal.layout and _varies_in_orders(proposal, header):
        # A sale, its lines and its payment are the same money, and only one of them may count.
        proposed |= dict.fromkeys(kinds, "")
    if "" in proposed:
        blank_is_unclear = header == columns[0] and _has_orders_without_status(proposal)
        proposed[""] = "" if blank_is_unclear else "nothing"
    partial = [value for value in values if value.startswith("partial") and "refund" in value]
    if partial and not proposal.column("refunded") and not _has_refund_rows(proposal):
        # How much came back is not in the file.
        proposed |= dict.fromkeys(partial, "")
    return proposed


def _varies_in_orders(proposal: Proposal, header: str) -> bool:
    figures = Figures(proposal)
    rows = pl.select(sale=figures.sales(), value=figures.rows[header]).drop_nulls()
    return rows.n_unique() > rows["sale"].n_unique()


def _meanings_of_files(keys: list[str]) -> dict[str, str]:
    """The status that each file's name gives its rows.

    "cancelled_orders" says what its rows are. "orders_without_refunds" only mentions a status, so a person is asked.
    """
    with_status = [key for key in keys if mentions(key, NOT_PAID)]
    meanings = dict.fromkeys(keys, "nothing" if with_status else "")
    for key in with_status:
        words = [word for word in key.split("_") if not is_word("patterns", "of_any_export", word)]
        meanings[key] = _meaning_of_singular_or_plural("_".join(words))
    return meanings


def _meaning_of_singular_or_plural(word: str) -> str:
    return status_meaning("", word) or status_meaning("", word.removesuffix("s"))


def mentions(text: str, meanings: tuple[str, ...]) -> bool:
    """Whether the text, or a word of it, has one of these meanings. "Credit" is as often a way to pay."""
    words = {spelt(text), *spelt(text).split("_")} - {"credit", "credits"}
    return any(_meaning_of_singular_or_plural(word) in meanings for word in words)


def _is_status(proposal: Proposal, header: str) -> bool:
    if header == FILE_NAME:
        return any(mentions(key, NOT_PAID) for key in proposal.source.part_keys or [proposal.source.key])
    sample = proposal.source.sample(header)
    if sample.is_empty() or sample.n_unique() > MAX_VALUES:
        return False
    if header_rank("status", header) is not None:
        return True
    if holds_flags(sample):
        is_about_payment = status_meaning(header, "yes") in ("paid", *UNDONE)
        return is_about_payment and "ship" not in header.lower()
    values = as_words(proposal.rows[header].drop_nulls().unique())
    meanings = {value: status_meaning(header, value) for value in values}
    if header_rank("perhaps_status", header) is not None:
        is_a_ledger = any(has_words("patterns", "of_a_ledger", value) for value in values)
        return is_a_ledger or any(meaning in ("paid", *NOT_PAID) for meaning in meanings.values())
    if plain_name(header).startswith(("lineitem", "line_item")):
        return False
    may_mention = has_words("patterns", "of_an_outcome", header)
    return any(mentions(value, UNDONE) for value in values if may_mention or meanings[value] in UNDONE)


def status_meaning(header: str, value: str) -> str:
    """What a status means, or "" if it is not known. Under a header such as "Returned", a yes means what it does."""
    if value in (*YES, *NO):
        meaning = status_meaning("", plain_name(header).removeprefix("is_").removeprefix("was_"))
        if value in YES or not meaning:
            return meaning
        return "pending" if meaning == "paid" else "nothing"
    word = value.removeprefix("wc_")
    return next((meaning for meaning in WORDS["statuses"] if is_word("statuses", meaning, word)), "")


def _has_orders_without_status(proposal: Proposal) -> bool:
    """Whether some orders have no status while others are marked as paid.

    An order's later lines and a refund's row often have none, and do not count.
    """
    columns = own_statuses(proposal)
    said = {
        status_meaning(header, value)
        for header in columns
        for value in as_words(proposal.source.sample(header)).unique()
    }
    if "paid" not in said:
        return False
    is_blank = pl.all_horizontal(pl.col(columns).is_null())
    order = proposal.column("order")
    if not order:
        return proposal.rows.select((is_blank & ~is_negative(proposal)).any()).item()
    lines = proposal.rows.select(order=order, is_blank=is_blank, is_negative=is_negative(proposal))
    follows_a_status = pl.col("order").eq_missing(pl.when(~pl.col("is_blank")).then("order").forward_fill())
    unexplained = lines.filter("is_blank", ~follows_a_status, ~pl.col("is_negative"))
    if unexplained.is_empty():
        return False
    return not unexplained.join(lines.filter(~pl.col("is_blank")), on="order", how="anti").is_empty()


def _has_refund_rows(proposal: Proposal) -> bool:
    return proposal.rows.select(is_negative(proposal).any()).item()


def is_negative(proposal: Proposal) -> pl.Expr:
    """Whether a row has a negative quantity or amount, going by its text."""
    columns = [header for role in ("quantity", *MONEY) for header in proposal.columns(role)]
    signs = [pl.col(header).cast(pl.String).str.contains(r"[-−(]").fill_null(False) for header in columns]
    return pl.any_horizontal(pl.lit(False), *signs)
