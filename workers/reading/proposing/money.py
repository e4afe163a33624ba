"""Which columns say what the customer paid. Where several do, they must add up, or a person is asked."""

from collections.abc import Iterable

import polars as pl

from workers.reading.layout import plain_name
from workers.reading.proposal import Doubt, Proposal
from workers.reading.proposing.evidence import assign_named, holds_flags, holds_numbers, named
from workers.reading.proposing.figures import Figures, agree, less_discounts, nothing_if_blank
from workers.reading.proposing.unused_numbers import doubt_unused_numbers
from workers.reading.roles import IGNORE, ORDERS, WHO
from workers.reading.values import as_text
from workers.reading.words import has_words, header_rank, unqualified


def propose_money(proposal: Proposal) -> None:
    figures = Figures(proposal)
    if proposal.layout:
        # An order's discount holds those of its lines.
        if proposal.column("discount") and (header := proposal.column("line_discount")):
            proposal.assign(header, IGNORE)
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
    source = proposal.source
    assign_named(proposal, "quantity", "price", "amount", "total", "subtotal", "tax", "currency")
    _assign_shipping(proposal)
    for header in named(source, "refunded", proposal.free):
        # A column of 0 and 1 says whether, and not how much: it is a status.
        if set(figures.numbers(header).drop_nulls()) != {0, 1}:
            proposal.assign(header, "refunded")
    # Of a line's total and its subtotal, only the second is without tax.
    tax = proposal.column("tax")
    for role in ("subtotal", "total") if tax and figures.numbers(tax).abs().max() else ("total", "subtotal"):
        if (column := proposal.column(role)) and figures.varies_in_orders(column):
            proposal.assign(column, IGNORE if proposal.column("amount") else "amount")
    amount = proposal.column("amount")
    if amount and not has_words("patterns", "line_level", amount) and figures.repeats_in_orders(amount):
        proposal.assign(amount, IGNORE if proposal.column("total") else "total")
    for header in named(source, "discount", proposal.free):
        if not holds_flags(source.sample(header)) or not figures.numbers(header).abs().max():
            proposal.assign(header, _kind_of_discount(header, figures))


def _assign_shipping(proposal: Proposal) -> None:
    for header in named(proposal.source, "shipping", proposal.free):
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
    is_fractions = values.max() and (values < 1).all() and values.n_unique() <= 25
    if says_percent or is_fractions or as_text(figures.rows[header]).str.contains("%").any():
        return "discount_rate"
    if has_words("patterns", "line_level", header) or figures.varies_in_orders(header):
        return "line_discount"
    return "discount"


def _discounts(proposal: Proposal, figures: Figures) -> list[str]:
    """The columns that hold any."""
    headers = [proposal.column(role) for role in ("line_discount", "discount_rate", "discount")]
    return [header for header in headers if header and figures.numbers(header).abs().max()]


def _ignore(proposal: Proposal, headers: Iterable[str | None]) -> None:
    for header in filter(None, headers):
        proposal.assign(header, IGNORE)


def _check_lines(proposal: Proposal, figures: Figures) -> None:
    """A line's total may be before its discount, after it, or with tax."""
    frame = figures.frame()
    discounts = _discounts(proposal, figures)
    amount = proposal.column("amount")
    if not amount:
        _doubt_percentages(proposal, figures, discounts)
        return
    gross = pl.col("price") * pl.col("quantity").fill_null(1)
    net = less_discounts(gross) - nothing_if_blank("discount")
    if price := proposal.column("price"):
        if agree(frame, pl.col("amount"), net):
            _ignore(proposal, discounts)
        elif agree(frame, pl.col("amount"), net + nothing_if_blank("tax") + nothing_if_blank("shipping")):
            _ignore(proposal, [amount])
        elif not agree(frame, pl.col("amount"), gross) and not plain_name(amount).startswith(("line", "net")):
            proposal.doubt_role(amount, f"is not “{price}” times the quantity", ["amount", "total", IGNORE])
    elif discounts and not proposal.column("total"):
        undone = pl.col("amount") / (1 - nothing_if_blank("discount_rate")) + nothing_if_blank("line_discount")
        before = _unit_prices(frame, pl.col("amount"))
        after = _unit_prices(frame, undone + nothing_if_blank("discount"))
        if plain_name(amount).startswith("net") or after < 0.85 * before:
            _ignore(proposal, discounts)
        elif before >= 0.85 * after:
            why = f"may or may not have been taken off “{amount}” already"
            proposal.doubt_role(discounts[0], why, [proposal.roles[discounts[0]], IGNORE])


def _doubt_percentages(proposal: Proposal, figures: Figures, discounts: list[str]) -> None:
    for header in discounts:
        values = figures.numbers(header).abs().drop_nulls()
        could_be_either = (values % 5 == 0).all() and (values <= 100).all() and plain_name(header) == "discount"
        if could_be_either and proposal.roles[header] != "discount_rate" and not proposal.column("total"):
            proposal.doubt_role(header, "may hold amounts or percentages", [proposal.roles[header], "discount_rate"])


def _unit_prices(frame: pl.DataFrame, line: pl.Expr, quantity: pl.Expr | None = None) -> int:
    """How many different prices the items would have. The right reading gives few."""
    quantity = pl.col("quantity").fill_null(1) if quantity is None else quantity
    return frame.select("item", price=(line / quantity).abs().round(2)).n_unique()


def _check_quantities(proposal: Proposal, figures: Figures) -> None:
    """A "price" that grows with the quantity is a line's total, and an "amount" that does not is a unit's price."""
    price = proposal.column("price")
    amount = proposal.column("amount")
    if bool(price) == bool(amount) or not proposal.column("quantity") or proposal.column("total"):
        return
    frame = figures.frame().drop_nulls("item")
    figure = pl.col("price" if price else "amount")
    as_it_is = _unit_prices(frame, figure, pl.lit(1))
    divided = _unit_prices(frame, figure)
    if price and divided < 0.7 * as_it_is:
        proposal.doubt_role(price, "grows with the quantity, so it may be the line's total", ["amount", "price"])
    if amount and as_it_is < 0.7 * divided and header_rank("amount", amount) != 0:
        proposal.doubt_role(
            amount, "is the same whatever the quantity, so it may be a unit's price", ["price", "amount"]
        )


def _check_total(proposal: Proposal, figures: Figures) -> None:
    """A total is what was paid. It is trusted if nothing else says otherwise, or if the rest adds up to it."""
    total = proposal.column("total")
    subtotal = proposal.column("subtotal")
    has_lines = bool(proposal.column("price") or proposal.column("amount"))
    if not total:
        if subtotal and (discounts := _discounts(proposal, figures)):
            if has_lines:
                _ignore(proposal, [subtotal])
            else:
                proposal.doubt_role(subtotal, f"may be before or after “{discounts[0]}”", ["subtotal", "amount"])
        return
    if proposal.table != ORDERS or not (has_lines or subtotal):
        return
    line = pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1))
    each = {role: figures.of_order(role) for role in ("tax", "shipping")}
    orders = (
        figures.frame()
        .with_columns(gross=line, net=less_discounts(line) * line.sign())
        .group_by("sale")
        .agg(
            pl.col("total", "subtotal").abs().max(),
            pl.sum("gross", "net").abs(),
            nothing_if_blank("discount").max(),
            **each,
        )
    )
    goods = [pl.col("gross"), pl.col("net"), pl.col("net") - pl.col("discount")] if has_lines else []
    goods += [pl.col("subtotal"), pl.col("subtotal") - pl.col("discount")] if subtotal else []
    extras = [pl.col("shipping") + pl.col("tax"), pl.col("shipping")]
    adds_up = any(agree(orders, pl.col("total"), one + extra) for one in goods for extra in extras)
    if adds_up or total in proposal.answered:
        _ignore(proposal, [subtotal])
    else:
        why = "is not what the order's other figures add up to, so it is not known which was paid"
        proposal.doubt_role(total, why, ["total", IGNORE])


def _doubt_repeats(proposal: Proposal, figures: Figures) -> None:
    """With no order number, each row counts by itself. That is wrong if each line repeats its order's figure."""
    header = proposal.column("total") or proposal.column("subtotal") or proposal.column("amount")
    if proposal.column("order") or not proposal.column("time") or not header:
        return
    visit = pl.concat_str(figures.text(*WHO), figures.text("time"))
    rows = pl.select(visit=visit, item=figures.text("item", "title"), value=figures.numbers(header)).drop_nulls()
    visits = rows.group_by("visit").agg(items=pl.n_unique("item"), values=pl.n_unique("value"), value=pl.first("value"))
    longer = visits.filter(pl.col("items") > 1)
    if longer["value"].n_unique() >= 3 and (longer["values"] == 1).sum() > 0.8 * longer.height:
        text = f"The column “{header}” is the same on a customer's lines of one time, and no column numbers the orders."
        if header not in proposal.answered or proposal.roles[header] != "amount":
            option = f'--map order=COLUMN, or --map amount="{header}" if it is each line\'s own'
            proposal.doubts.append(Doubt(text, option, header))
