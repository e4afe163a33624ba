"""The numbers of a source's first rows, on which a reading of its money is tried."""

import polars as pl

from workers.reading.numbers import parse_numbers
from workers.reading.proposal import Proposal
from workers.reading.values import as_text

CHECKED_ROWS = 30_000
# Two ways to a figure agree if they are within a few cents for this share of the rows or orders.
AGREEING = 0.95
ABSOLUTE_TOLERANCE = 0.035
RELATIVE_TOLERANCE = 1e-4
# With fewer distinct values, a figure may repeat within orders by chance.
MIN_DISTINCT_VALUES = 3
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
        """A column for each role, null if the file has none, with each row's `sale` and `item`."""
        proposal = self.proposal
        frame = pl.select(sale=self.sales(), item=self.text("item", "title"))
        for role in (*PARTS, "shipping", "refunded"):
            columns = [pl.lit(self.numbers(header)) for header in proposal.columns(role)] or [pl.lit(None, pl.Float64)]
            figure = pl.sum_horizontal(columns) if role == "shipping" else pl.coalesce(columns)
            frame = frame.with_columns(figure.alias(role))
        return frame

    def sales(self) -> pl.Expr:
        """A key for each row's order: its number and time. A row without a number is an order of its own."""
        place = pl.lit(pl.int_range(self.rows.height, eager=True).cast(pl.String))
        order = pl.concat_str(self.text("order"), self.text("time").forward_fill().fill_null(""))
        return pl.coalesce(order, "row " + place)

    def text(self, *roles: str) -> pl.Expr:
        headers = [header for role in roles for header in self.proposal.columns(role)]
        return pl.coalesce(*(as_text(self.rows[header]) for header in headers), pl.lit(None, pl.String))

    def of_order(self, role: str) -> pl.Expr:
        """For the lines of one sale: the sum of a figure that each has of its own, or else the one that they repeat."""
        figure = size_or_zero(role)
        return figure.sum() if any(map(self.varies_in_orders, self.proposal.columns(role))) else figure.max()

    def varies_in_orders(self, header: str) -> bool:
        """Whether a column differs between the lines of an order, and so is each line's own figure."""
        frame = pl.select(sale=self.sales(), value=self.numbers(header)).filter(pl.col("value") >= 0)
        return frame.n_unique() > frame["sale"].n_unique()

    def repeats_in_orders(self, header: str) -> bool:
        """Whether it is the order's figure, which each of its lines repeats or only the first has."""
        frame = pl.select(sale=self.sales(), item=self.text("item", "title"), value=self.numbers(header))
        longer = frame.filter(pl.col("item").n_unique().over("sale") > 1)
        return longer["value"].drop_nulls().n_unique() >= MIN_DISTINCT_VALUES and not self.varies_in_orders(header)


def agree(frame: pl.DataFrame, one: pl.Expr, other: pl.Expr) -> bool:
    """Whether two figures are equal, but for sign and rounding, on nearly all the rows that have both."""
    difference = (one.abs() - other.abs()).abs()
    tolerance = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * one.abs()
    is_close = frame.select(difference <= tolerance).to_series().drop_nulls()
    return is_close.sum() >= AGREEING * len(is_close)


def size_or_zero(role: str) -> pl.Expr:
    return pl.col(role).abs().fill_null(0)


def less_discounts(line: pl.Expr) -> pl.Expr:
    """A line's amount after its discount rate and its own discount."""
    rate = size_or_zero("discount_rate")
    rate = pl.when(rate.max() > 1).then(rate / 100).otherwise(rate)
    return line.abs() * (1 - rate) - size_or_zero("line_discount")
