"""Which columns say what the customer paid. Where several do, they must add up, or a person is asked."""

from collections.abc import Iterable

import polars as pl

from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.evidence import assign_named, columns_named_for, holds_flags, holds_numbers
from workers.reading.proposing.figures import MIN_DISTINCT_VALUES, Figures, agree, less_discounts, size_or_zero
from workers.reading.proposing.unused_numbers import doubt_unused_numbers
from workers.reading.roles import IGNORE, ORDERS, WHO
from workers.reading.values import as_text
from workers.reading.words import has_words, header_rank, unqualified

# One reading is clearly better than another if it gives the items under this share as many distinct prices.
FEWER_PRICES_BY_DISCOUNT = 0.85
FEWER_PRICES_BY_QUANTITY = 0.7
MAX_DISTINCT_RATES = 25
# A figure is the order's if it is the same on all lines of more than this share of the orders.
MIN_REPEATING_SHARE = 0.8


def propose_money(proposal: Proposal) -> None:
    figures = Figures(proposal)
    if proposal.layout:
        # An order's discount holds those of its lines.
        if proposal.column("discount"):
            _ignore(proposal, [proposal.column("line_discount")])
        if not proposal.column("subtotal") and not (proposal.column("tax") and proposal.column("shipping")):
            _check_total(proposal, figures)
    else:
        _assign(proposal, figures)
        _check_lines(proposal, figures)
        _check_total(proposal, figures)
        if proposal.table == ORDERS:
            _check_quantities(proposal, figures)
            _doubt_repeats(proposal, figures)
            doubt_unused_numbers(proposal, figures)


def _assign(proposal: Proposal, figures: Figures) -> None:
    """Give the columns of money their roles by header, then correct those that are per line or per order after all."""
    source = proposal.source
    assign_named(proposal, "quantity", "price", "amount", "total", "subtotal", "tax", "currency")
    _assign_shipping(proposal)
    for header in columns_named_for(source, "refunded", proposal.free):
        # A column of 0 and 1 says whether, and not how much: it is a status.
        if set(figures.numbers(header).drop_nulls()) != {0, 1}:
            proposal.assign(header, "refunded")
    # Of a line's total and its subtotal, only the second is without tax.
    tax = proposal.column("tax")
    has_tax = tax and figures.numbers(tax).abs().max()
    preferred = ("subtotal", "total") if has_tax else ("total", "subtotal")
    for role in preferred:
        column = proposal.column(role)
        if column and figures.varies_in_orders(column):
            proposal.assign(column, IGNORE if proposal.column("amount") else "amount")
    amount = proposal.column("amount")
    if amount and not has_words("patterns", "line_level", amount) and figures.repeats_in_orders(amount):
        proposal.assign(amount, IGNORE if proposal.column("total") else "total")
    for header in columns_named_for(source, "discount", proposal.free):
        if not holds_flags(source.sample(header)) or not figures.numbers(header).abs().max():
            proposal.assign(header, _kind_of_discount(header, figures))


def _assign_shipping(proposal: Proposal) -> None:
    for header in columns_named_for(proposal.source, "shipping", proposal.free):
        proposal.assign(header, "shipping")
    if proposal.column("shipping"):
        return
    # "Shipping (inc tax)" and "Shipping (ex tax)" are one charge, whose tax is in the order's.
    qualified = [header for header in proposal.free if header_rank("shipping", unqualified(header)) is not None]
    qualified = [header for header in qualified if holds_numbers(proposal.source.sample(header))]
    if qualified:
        proposal.assign(min(qualified, key=lambda header: "(inc" in header.lower()), "shipping")


def _kind_of_discount(header: str, figures: Figures) -> str:
    values = figures.numbers(header).abs().drop_nulls()
    says_percent = has_words("patterns", "rate", header) or "%" in header
    is_fractions = values.max() and (values < 1).all() and values.n_unique() <= MAX_DISTINCT_RATES
    if says_percent or is_fractions or as_text(figures.rows[header]).str.contains("%").any():
        return "discount_rate"
    if has_words("patterns", "line_level", header) or figures.varies_in_orders(header):
        return "line_discount"
    return "discount"


def _discounts(proposal: Proposal, figures: Figures) -> list[str]:
    """The discount columns that are not all zero."""
    headers = [proposal.column(role) for role in ("line_discount", "discount_rate", "discount")]
    return [header for header in headers if header and figures.numbers(header).abs().max()]


def _ignore(proposal: Proposal, headers: Iterable[str | None]) -> None:
    for header in filter(None, headers):
        proposal.assign(header, IGNORE)


def _check_lines(proposal: Proposal, figures: Figures) -> None:
    """Find whether a line's total is before its discount, after it, or with tax, and ignore what would count twice."""
    frame = figures.frame()
    discounts = _discounts(proposal, figures)
    amount = proposal.column("amount")
    if not amount:
        _doubt_percentages(proposal, figures, discounts)
        return
    gross = pl.col("price") * pl.col("quantity").fill_null(1)
    net = less_discounts(gross) - size_or_zero("discount")
    if price := proposal.column("price"):
        if agree(frame, pl.col("amount"), net):
            _ignore(proposal, discounts)
        elif agree(frame, pl.col("amount"), net + size_or_zero("tax") + size_or_zero("shipping")):
            _ignore(proposal, [amount])
        elif not agree(frame, pl.col("amount"), gross) and not plain_name(amount).startswith(("line", "net")):
            proposal.doubt_role(amount, f"is not “{price}” times the quantity", ["amount", "total", IGNORE])
    elif discounts and not proposal.column("total"):
        undone = pl.col("amount") / (1 - size_or_zero("discount_rate")) + size_or_zero("line_discount")
        before = _count_unit_prices(frame, pl.col("amount"))
        after = _count_unit_prices(frame, undone + size_or_zero("discount"))
        if plain_name(amount).startswith("net") or after < FEWER_PRICES_BY_DISCOUNT * before:
            _ignore(proposal, discounts)
        elif before >= FEWER_PRICES_BY_DISCOUNT * after:
            why = f"may or may not have been taken off “{amount}” already"
            proposal.doubt_role(discounts[0], why, [proposal.roles[discounts[0]], IGNORE])


def _doubt_percentages(proposal: Proposal, figures: Figures, discounts: list[str]) -> None:
    """Raise a doubt about a bare "Discount" of round numbers, which may be amounts or percentages."""
    for header in discounts:
        values = figures.numbers(header).abs().drop_nulls()
        could_be_either = (values % 5 == 0).all() and (values <= 100).all() and plain_name(header) == "discount"
        if could_be_either and proposal.roles[header] != "discount_rate" and not proposal.column("total"):
            proposal.doubt_role(header, "may hold amounts or percentages", [proposal.roles[header], "discount_rate"])


def _count_unit_prices(frame: pl.DataFrame, line: pl.Expr, quantity: pl.Expr | None = None) -> int:
    """How many distinct unit prices the items would have if `line` were the line's total.

    The right reading gives few.
    """
    if quantity is None:
        quantity = pl.col("quantity").fill_null(1)
    return frame.select("item", price=(line / quantity).abs().round(2)).n_unique()


def _check_quantities(proposal: Proposal, figures: Figures) -> None:
    """Raise a doubt about a "price" that grows with the quantity, or an "amount" that does not."""
    price = proposal.column("price")
    amount = proposal.column("amount")
    if bool(price) == bool(amount) or not proposal.column("quantity") or proposal.column("total"):
        return
    frame = figures.frame().drop_nulls("item")
    figure = pl.col("price" if price else "amount")
    as_it_is = _count_unit_prices(frame, figure, quantity=pl.lit(1))
    divided = _count_unit_prices(frame, figure)
    if price and divided < FEWER_PRICES_BY_QUANTITY * as_it_is:
        proposal.doubt_role(price, "grows with the quantity, so it may be the line's total", ["amount", "price"])
    if amount and as_it_is < FEWER_PRICES_BY_QUANTITY * divided and header_rank("amount", amount) != 0:
        proposal.doubt_role(
            amount, "is the same whatever the quantity, so it may be a unit's price", ["price", "amount"]
        )


def _check_total(proposal: Proposal, figures: Figures) -> None:
    """Trust the order's total if the other figures add up to it, or if there are none. Otherwise raise a doubt."""
    total = proposal.column("total")
    if not total:
        _check_subtotal(proposal, figures)
        return
    subtotal = proposal.column("subtotal")
    if proposal.table != ORDERS or not (_has_line_amounts(proposal) or subtotal):
        return
    if _adds_up_to_total(proposal, figures) or total in proposal.answered:
        _ignore(proposal, [subtotal])
    else:
        why = "is not what the order's other figures add up to, so it is not known which was paid"
        proposal.doubt_role(total, why, ["total", IGNORE])


def _has_line_amounts(proposal: Proposal) -> bool:
    return bool(proposal.column("price") or proposal.column("amount"))


def _check_subtotal(proposal: Proposal, figures: Figures) -> None:
    """Without a total, a subtotal may be before or after the discounts. Use the lines instead, or raise a doubt."""
    subtotal = proposal.column("subtotal")
    if not subtotal:
        return
    discounts = _discounts(proposal, figures)
    if not discounts:
        return
    if _has_line_amounts(proposal):
        _ignore(proposal, [subtotal])
    else:
        proposal.doubt_role(subtotal, f"may be before or after “{discounts[0]}”", ["subtotal", "amount"])


def _adds_up_to_total(proposal: Proposal, figures: Figures) -> bool:
    """Whether some reading of the goods, plus shipping and perhaps tax, gives the orders' totals."""
    line = pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1))
    lines = figures.frame().with_columns(gross=line, net=less_discounts(line) * line.sign())
    orders = lines.group_by("sale").agg(
        pl.col("total", "subtotal").abs().max(),
        pl.sum("gross", "net").abs(),
        size_or_zero("discount").max(),
        tax=figures.of_order("tax"),
        shipping=figures.of_order("shipping"),
    )
    readings = []
    if _has_line_amounts(proposal):
        readings += [pl.col("gross"), pl.col("net"), pl.col("net") - pl.col("discount")]
    if proposal.column("subtotal"):
        readings += [pl.col("subtotal"), pl.col("subtotal") - pl.col("discount")]
    extras = [pl.col("shipping") + pl.col("tax"), pl.col("shipping")]
    return any(agree(orders, pl.col("total"), goods + extra) for goods in readings for extra in extras)


def _doubt_repeats(proposal: Proposal, figures: Figures) -> None:
    """Raise a doubt if lines repeat their order's figure and have no order number, since each line would count it."""
    header = proposal.column("total") or proposal.column("subtotal") or proposal.column("amount")
    if proposal.column("order") or not proposal.column("time") or not header:
        return
    visit = pl.concat_str(figures.text(*WHO), figures.text("time"))
    rows = pl.select(visit=visit, item=figures.text("item", "title"), value=figures.numbers(header)).drop_nulls()
    visits = rows.group_by("visit").agg(items=pl.n_unique("item"), values=pl.n_unique("value"), value=pl.first("value"))
    longer = visits.filter(pl.col("items") > 1)
    repeats = (longer["values"] == 1).sum() > MIN_REPEATING_SHARE * longer.height
    is_confirmed = header in proposal.answered and proposal.roles[header] == "amount"
    if repeats and longer["value"].n_unique() >= MIN_DISTINCT_VALUES and not is_confirmed:
        text = f"The column “{header}” is the same on a customer's lines of one time, and no column numbers the orders."
        option = f'--map order=COLUMN, or --map amount="{header}" if it is each line\'s own'
        proposal.doubts.append(Doubt(text, option, header))
