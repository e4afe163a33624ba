"""What a list may say of each person besides who they are: their value, and when they joined it."""

import re
from contextlib import suppress

import polars as pl

from workers.errors import BadInput
from workers.tables.dates import parse_dates
from workers.tables.layout import plain_name
from workers.tables.numbers import parse_numbers
from workers.tables.values import unguarded

# The surest names first.
VALUE_HEADERS = (
    r"^value$",
    r"(^|_)(lifetime_value|c?ltv|clv)$",
    r"(^|_)(spen[dt]|revenue|umsatz)(_|$)",
    r"^(amount|total)$",
)
DATE_HEADERS = (r"^(date|timestamp)$", r"(^|_)(since|joined|converted|first_order|first_purchase|created)(_|$)")


def find_measures(headers: list[str | None], cells: pl.DataFrame, separator: str) -> dict[str, pl.Series]:
    """Under "value" and "date", a column of the list, still under its own name."""
    found = {}
    for measure, patterns in {"value": VALUE_HEADERS, "date": DATE_HEADERS}.items():
        named = (
            column.alias(header)
            for pattern in patterns
            for header, column in zip(headers, cells, strict=True)
            if header and re.search(pattern, plain_name(header))
        )
        for column in named:
            if (parsed := read_measure(measure, column, separator)).count() > column.count() / 2:
                found[measure] = parsed
                break
    return found


def read_measure(measure: str, column: pl.Series, separator: str) -> pl.Series:
    # Dates that read both ways are no reason to refuse a seed; a backtest then says that it has none.
    with suppress(BadInput):
        if measure == "date":
            return parse_dates(column)
        return parse_numbers(unguarded(column), "," if separator == ";" else ".")
    return column.clear(len(column))


def per_person(found: pl.DataFrame, cells: pl.DataFrame, measures: dict[str, pl.Series]) -> pl.DataFrame:
    """From rows and the keys that they match: each person's summed value and first date."""
    if measures:
        # A row that stands twice is a slip; different rows for one person are their orders.
        found = found.filter(cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().gather(found["row"]))
    people = found.with_columns(column.gather(found["row"]).alias(name) for name, column in measures.items())
    totals = {"value": pl.when(pl.count("value") > 0).then(pl.col("value").sort().sum()), "date": pl.min("date")}
    return people.group_by("key").agg(totals[name].alias(name) for name in measures).sort("key")
