"""Numbers of an orders file that have no role. An amount must follow from those that have one, or it is a doubt."""

from itertools import product

import polars as pl

from workers.reading.layout import plain_name
from workers.reading.proposal import Proposal
from workers.reading.proposing.evidence import holds_flags, holds_numbers
from workers.reading.proposing.figures import Figures, agree, less_discounts, size_or_zero
from workers.reading.roles import IGNORE, MONEY
from workers.reading.words import has_words, header_rank, unqualified

AMOUNTS = ("total", "subtotal", "amount", "shipping", "tax", "discount", "refunded")
# By a part of a header, the role to offer first.
ROLE_OF_WORD = {
    "refund": "refunded",
    "discount": "discount",
    "shipping": "shipping",
    "subtotal": "subtotal",
    "total": "total",
    "paid": "total",
    "price": "amount",
    "amount": "amount",
}
MAX_QUANTITY = 1000
# An unused column is a sum of the others only if it is filled for more than this share of the orders.
MIN_FILLED_SHARE = 0.9


def doubt_unused_numbers(proposal: Proposal, figures: Figures) -> None:
    has_money = any(map(proposal.column, MONEY))
    lacks_quantity = proposal.column("price") and not any(map(proposal.column, ("quantity", "amount", "total")))
    for header in proposal.free:
        sample = proposal.source.sample(header)
        if sample.is_empty() or _is_harmless(header, has_money) or not holds_numbers(sample):
            continue
        values = figures.numbers(header)
        is_whole = (values.drop_nulls() % 1 == 0).all()
        is_money = not is_whole or sample.str.contains(r"\p{Sc}|[.,]00$").any()
        is_flag = holds_flags(sample)
        if not values.abs().max() or (is_flag and not is_money):
            continue
        counts_items = has_words("patterns", "counts_items", header) and not is_money
        is_named = any(word in plain_name(header) for word in ROLE_OF_WORD)
        may_be_amounts = is_money or is_named or (not has_money and values.n_unique() > 1)
        if may_be_amounts and not counts_items:
            if not _reconciles(proposal, figures, values):
                proposal.doubt_role(header, "holds amounts, and has no role", _likely_roles(proposal, header))
        elif counts_items and "refund" in plain_name(header) and not proposal.column("refunded"):
            proposal.doubt_role(header, "counts items that came back, and no column says for how much", [IGNORE])
        elif lacks_quantity and (values.abs().drop_nulls() < MAX_QUANTITY).all():
            proposal.doubt_role(header, "may be the quantity", ["quantity", IGNORE])


def _named_roles(header: str) -> list[str]:
    return [role for role in AMOUNTS if header_rank(role, unqualified(header)) is not None]


def _is_harmless(header: str, has_money: bool) -> bool:
    if header != unqualified(header) and _named_roles(header):
        return False
    return has_words("patterns", "harmless_number", header) and (has_money or "gross" not in header.lower())


def _likely_roles(proposal: Proposal, header: str) -> list[str]:
    by_word = [role for word, role in ROLE_OF_WORD.items() if word in plain_name(header)]
    suggested = [*_named_roles(header), *by_word]
    if suggested:
        return list(dict.fromkeys([suggested[0], "total", "amount", IGNORE]))
    vacant = [role for role in AMOUNTS if not proposal.column(role)]
    return [*vacant, IGNORE]


def _reconciles(proposal: Proposal, figures: Figures, values: pl.Series) -> bool:
    """Whether an unused column follows from the known figures: it is the goods plus some extras, or a copy of one."""
    fees = [header for header in proposal.free if "fee" in plain_name(header)]
    gross = pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1))
    lines = figures.frame().with_columns(
        unused=values,
        gross=gross.abs(),
        net=less_discounts(gross),
        fees=pl.sum_horizontal(pl.lit(0.0), *(pl.lit(figures.numbers(header)).abs() for header in fees)),
    )
    parts = ("tax", "shipping", "refunded", "discount")
    orders = lines.group_by("sale").agg(
        pl.col("unused", "subtotal", "total", "fees").abs().max(),
        *(pl.when(pl.count(name) > 0).then(pl.sum(name)) for name in ("gross", "net")),
        *(figures.of_order(role) for role in parts),
    )
    tax, shipping, refunded, discount = map(size_or_zero, parts)
    goods = [pl.col("gross"), pl.col("net"), pl.col("net") - discount, pl.col("subtotal").abs()]
    goods += [pl.col("total").abs() - tax - shipping + extra for extra in (0, discount)]
    sums = [one + extra for one, extra in product(goods, [pl.lit(0), tax, shipping, tax + shipping])]
    if proposal.column("refunded"):
        sums += [one - refunded for one in sums]
    if fees:
        sums += [one - pl.col("fees") for one in sums]
    copies = [pl.col(role) for role in parts if proposal.column(role)]
    frames = [frame.drop_nulls("unused") for frame in (lines, orders)]
    if (
        any(_equals(frame, one) for frame in frames for one in sums)
        and values.count() > MIN_FILLED_SHARE * orders.height
    ):
        return True
    # Most rows of a column of refunds or discounts are zero, and would agree with any other such column.
    return any(_equals(lines.filter(pl.col("unused") != 0), one) for one in copies)


def _equals(frame: pl.DataFrame, figure: pl.Expr) -> bool:
    is_known = frame.select(figure.count()).item() > frame.height / 2
    return is_known and agree(frame, pl.col("unused"), figure)
