"""Which columns say what the customer paid. Where several do, they must add up, or a person is asked."""

from collections.abc import Iterable

import polars as pl

from workers.reading.layout import plain_name
from workers.reading.numbers import parse_numbers
from workers.reading.proposal import Doubt, Proposal, value_counts
from workers.reading.proposing.evidence import assign_named, holds_flags, holds_numbers, named
from workers.reading.roles import IGNORE, MONEY, ORDERS, WHO
from workers.reading.values import as_text
from workers.reading.words import has_words, header_rank

CHECKED_ROWS = 30_000
# Two ways to a figure agree if they are within a few cents for this share of the rows or orders.
AGREEING = 0.95
PARTS = ("quantity", "price", "amount", "line_discount", "discount_rate", "discount", "subtotal", "total", "tax")


class Figures:
    """The first rows' numbers by role, as the proposal stands."""

    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal
        self.rows = proposal.rows.filter(proposal.source.part == 0).head(CHECKED_ROWS)

    def numbers(self, header: str) -> pl.Series:
        return parse_numbers(self.rows[header], self.proposal.recipe.decimal or self._usual_mark())

    def _usual_mark(self) -> str:
        return "," if self.proposal.source.sheet.separator == ";" else "."

    def frame(self) -> pl.DataFrame:
        """With a `sale` for each order, and an `item`. A role that no column has is null."""
        proposal = self.proposal
        frame = pl.select(sale=self._sales(), item=self.text("item", "title"))
        for role in (*PARTS, "shipping"):
            columns = [pl.lit(self.numbers(header)) for header in proposal.columns(role)] or [pl.lit(None, pl.Float64)]
            figure = pl.sum_horizontal(columns) if role == "shipping" else pl.coalesce(columns)
            frame = frame.with_columns(figure.alias(role))
        return frame

    def _sales(self) -> pl.Expr:
        place = pl.lit(pl.int_range(self.rows.height, eager=True).cast(pl.String))
        order = pl.concat_str(self.text("order"), self.text("time").forward_fill().fill_null(""))
        return pl.coalesce(order, "row " + place)

    def text(self, *roles: str) -> pl.Expr:
        headers = [header for role in roles for header in self.proposal.columns(role)]
        return pl.coalesce(*(as_text(self.rows[header]) for header in headers), pl.lit(None, pl.String))

    def varies_in_orders(self, header: str) -> bool:
        """Whether it is a figure of each line."""
        frame = pl.select(sale=self._sales(), value=self.numbers(header)).filter(pl.col("value") >= 0)
        return frame.n_unique() > frame["sale"].n_unique()

    def repeats_in_orders(self, header: str) -> bool:
        """Whether it is the order's figure, which each of its lines repeats or only the first has."""
        frame = pl.select(sale=self._sales(), item=self.text("item", "title"), value=self.numbers(header))
        longer = frame.filter(pl.col("item").n_unique().over("sale") > 1)
        return longer["value"].drop_nulls().n_unique() >= 3 and not self.varies_in_orders(header)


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
            _doubt_strays(proposal, figures)
    _give_currency_meanings(proposal)


def _assign(proposal: Proposal, figures: Figures) -> None:
    source = proposal.source
    assign_named(proposal, "quantity", "price", "amount", "total", "subtotal", "tax", "refunded", "currency")
    for header in named(source, "shipping", proposal.free):
        proposal.assign(header, "shipping")
    refunded = proposal.column("refunded")
    if refunded and refunded not in proposal.answered and set(figures.numbers(refunded).drop_nulls()) == {0, 1}:
        del proposal.roles[refunded]  # It says whether, and not how much: a status.
    for role in ("total", "subtotal"):
        if (column := proposal.column(role)) and figures.varies_in_orders(column):
            proposal.assign(column, IGNORE if proposal.column("amount") else "amount")
    amount = proposal.column("amount")
    if amount and not has_words("patterns", "line_level", amount) and figures.repeats_in_orders(amount):
        proposal.assign(amount, IGNORE if proposal.column("total") else "total")
    for header in named(source, "discount", proposal.free):
        if not holds_flags(source.sample(header)) or not figures.numbers(header).abs().max():
            proposal.assign(header, _kind_of_discount(header, figures))


def _kind_of_discount(header: str, figures: Figures) -> str:
    values = figures.numbers(header).abs().drop_nulls()
    says_percent = has_words("patterns", "rate", header) or "%" in header
    is_fractions = values.max() and (values < 1).all() and values.n_unique() <= 25
    if says_percent or is_fractions or as_text(figures.rows[header]).str.contains("%").any():
        return "discount_rate"
    if has_words("patterns", "line_level", header) or figures.varies_in_orders(header):
        return "line_discount"
    return "discount"


def _agree(frame: pl.DataFrame, one: pl.Expr, other: pl.Expr) -> bool:
    gaps = frame.select((one.abs() - other.abs()).abs() <= 0.035 + 1e-4 * one.abs()).to_series().drop_nulls()
    return gaps.sum() >= AGREEING * len(gaps)


def _nothing_if_blank(role: str) -> pl.Expr:
    return pl.col(role).abs().fill_null(0)


def _less_discounts(line: pl.Expr) -> pl.Expr:
    rate = _nothing_if_blank("discount_rate")
    return line.abs() * (1 - pl.when(rate.max() > 1).then(rate / 100).otherwise(rate)) - _nothing_if_blank(
        "line_discount"
    )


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
    net = _less_discounts(gross) - _nothing_if_blank("discount")
    if price := proposal.column("price"):
        if _agree(frame, pl.col("amount"), net):
            _ignore(proposal, discounts)
        elif _agree(frame, pl.col("amount"), net + _nothing_if_blank("tax") + _nothing_if_blank("shipping")):
            _ignore(proposal, [amount])
        elif not _agree(frame, pl.col("amount"), gross) and not plain_name(amount).startswith(("line", "net")):
            proposal.doubt_role(amount, f"is not “{price}” times the quantity", ["amount", "total", IGNORE])
    elif discounts and not proposal.column("total"):
        undone = pl.col("amount") / (1 - _nothing_if_blank("discount_rate")) + _nothing_if_blank("line_discount")
        before = _unit_prices(frame, pl.col("amount"))
        after = _unit_prices(frame, undone + _nothing_if_blank("discount"))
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
    price, amount = proposal.column("price"), proposal.column("amount")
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
    total, subtotal = proposal.column("total"), proposal.column("subtotal")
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
    each = {role: _nothing_if_blank(role) for role in ("tax", "shipping")}
    for role in each:
        varies = any(map(figures.varies_in_orders, proposal.columns(role)))
        each[role] = each[role].sum() if varies else each[role].max()
    orders = (
        figures.frame()
        .with_columns(gross=line, net=_less_discounts(line) * line.sign())
        .group_by("sale")
        .agg(
            pl.col("total", "subtotal").abs().max(),
            pl.sum("gross", "net").abs(),
            _nothing_if_blank("discount").max(),
            **each,
        )
    )
    goods = [pl.col("gross"), pl.col("net"), pl.col("net") - pl.col("discount")] if has_lines else []
    goods += [pl.col("subtotal"), pl.col("subtotal") - pl.col("discount")] if subtotal else []
    extras = [pl.col("shipping") + pl.col("tax"), pl.col("shipping")]
    if any(_agree(orders, pl.col("total"), one + extra) for one in goods for extra in extras):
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


def _doubt_strays(proposal: Proposal, figures: Figures) -> None:
    """Numbers with no role that look like money, or like the quantity that is missing."""
    has_money = any(map(proposal.column, MONEY))
    lacks_quantity = proposal.column("price") and not any(map(proposal.column, ("quantity", "amount", "total")))
    frame = figures.frame()
    line = pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1), "total")
    for header in proposal.free:
        sample = proposal.source.sample(header)
        is_harmless = has_words("patterns", "harmless_number", header)
        if (
            sample.is_empty()
            or not holds_numbers(sample)
            or (is_harmless and (has_money or "gross" not in header.lower()))
        ):
            continue
        values = figures.numbers(header)
        if not values.abs().max() or (has_money and _agree(frame, line, pl.lit(values))):
            continue
        is_whole = (values.drop_nulls() % 1 == 0).all()
        is_money = not is_whole or sample.str.contains(r"\p{Sc}|[.,]00$").any()
        is_named = any(
            word in plain_name(header) for word in ("total", "amount", "paid", "refund", "discount", "price")
        )
        if is_money or is_named or (not has_money and values.n_unique() > 1):
            role = "total" if has_money else "amount"
            proposal.doubt_role(header, "holds amounts, and has no role", [role, "discount", "refunded", IGNORE])
        elif lacks_quantity and (values.abs().drop_nulls() < 1000).all() and not holds_flags(sample):
            proposal.doubt_role(header, "may be the quantity", ["quantity", IGNORE])


def currency_cells(proposal: Proposal, rows: pl.DataFrame) -> pl.Series | None:
    """Each row's currency, from its column or else from the sign beside its amount."""
    if header := proposal.column("currency"):
        return as_text(rows[header]).str.to_lowercase()
    header = next(filter(None, map(proposal.column, reversed(MONEY))), None)
    if header and proposal.source.sample(header).str.contains(r"[^\d\s.,()+-]").any():
        return as_text(rows[header]).str.extract(r"([A-Z]{0,2}\p{Sc}|[A-Z]{3})").str.to_lowercase()
    return None


def _give_currency_meanings(proposal: Proposal) -> None:
    """A currency's meaning is its rate to the universe's. Alone, it needs none."""
    cells = currency_cells(proposal, proposal.rows)
    if cells is None or not cells.count() or not any(map(proposal.column, MONEY)):
        return
    counts = value_counts(cells.drop_nulls())
    usual = proposal.recipe.currency or next(iter(counts))
    is_alone = len(counts) == 1 and (not proposal.recipe.currency or not proposal.column("currency"))
    rates = {currency: "1" if is_alone or currency == usual else "" for currency in counts}
    proposal.give_meanings(cells.name, counts, rates, f"what one is worth in {usual.upper()}, or ignore")
