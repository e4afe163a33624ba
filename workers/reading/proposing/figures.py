"""The numbers of a source's first rows, on which a reading of its money is tried."""

import polars as pl

from workers.reading.numbers import parse_numbers
from workers.reading.proposal import Proposal
from workers.reading.values import as_text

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
        frame = pl.select(sale=self.sales(), item=self.text("item", "title"))
        for role in (*PARTS, "shipping", "refunded"):
            columns = [pl.lit(self.numbers(header)) for header in proposal.columns(role)] or [pl.lit(None, pl.Float64)]
            figure = pl.sum_horizontal(columns) if role == "shipping" else pl.coalesce(columns)
            frame = frame.with_columns(figure.alias(role))
        return frame

    def sales(self) -> pl.Expr:
        place = pl.lit(pl.int_range(self.rows.height, eager=True).cast(pl.String))
        order = pl.concat_str(self.text("order"), self.text("time").forward_fill().fill_null(""))
        return pl.coalesce(order, "row " + place)

    def text(self, *roles: str) -> pl.Expr:
        headers = [header for role in roles for header in self.proposal.columns(role)]
        return pl.coalesce(*(as_text(self.rows[header]) for header in headers), pl.lit(None, pl.String))

    def of_order(self, role: str) -> pl.Expr:
        """For the lines of one sale: the sum of a figure that each has of its own, or else the one that they repeat."""
        figure = nothing_if_blank(role)
        return figure.sum() if any(map(self.varies_in_orders, self.proposal.columns(role))) else figure.max()

    def varies_in_orders(self, header: str) -> bool:
        """Whether it is a figure of each line."""
        frame = pl.select(sale=self.sales(), value=self.numbers(header)).filter(pl.col("value") >= 0)
        return frame.n_unique() > frame["sale"].n_unique()

    def repeats_in_orders(self, header: str) -> bool:
        """Whether it is the order's figure, which each of its lines repeats or only the first has."""
        frame = pl.select(sale=self.sales(), item=self.text("item", "title"), value=self.numbers(header))
        longer = frame.filter(pl.col("item").n_unique().over("sale") > 1)
        return longer["value"].drop_nulls().n_unique() >= 3 and not self.varies_in_orders(header)


def agree(frame: pl.DataFrame, one: pl.Expr, other: pl.Expr) -> bool:
    gaps = frame.select((one.abs() - other.abs()).abs() <= 0.035 + 1e-4 * one.abs()).to_series().drop_nulls()
    return gaps.sum() >= AGREEING * len(gaps)


def nothing_if_blank(role: str) -> pl.Expr:
    return pl.col(role).abs().fill_null(0)


def less_discounts(line: pl.Expr) -> pl.Expr:
    rate = nothing_if_blank("discount_rate")
    rate = pl.when(rate.max() > 1).then(rate / 100).otherwise(rate)
    return line.abs() * (1 - rate) - nothing_if_blank("line_discount")
