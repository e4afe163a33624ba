"""What a list may say of each person besides who they are: their value, country and first day."""

import re
from contextlib import suppress

import polars as pl

from workers.core.errors import BadInput
from workers.reading.contacts import COUNTRY_HEADER
from workers.reading.dates import parse_timestamps
from workers.reading.layout import plain_name
from workers.reading.numbers import parse_numbers
from workers.reading.values import as_text, without_spreadsheet_guard

# The surest names first.
VALUE_HEADERS = (
    r"^value$",
    r"(^|_)(lifetime_value|c?ltv|clv)$",
    r"(^|_)(spen[dt]|revenue|umsatz)(_|$)",
    r"^(amount|total)$",
)
DATE_HEADERS = (
    r"^((order|purchase|conversion)_)?(date|time|timestamp)$",
    r"(^|_)(since|joined|converted|first_order|first_purchase|created)(_|$)",
)
MEASURES = {"value": VALUE_HEADERS, "date": DATE_HEADERS}


def find_roles(headers: list[str | None], cells: pl.DataFrame, separator: str) -> dict[int, str]:
    """By position: the columns that hold a value, a date and a country."""
    roles = {}
    for role, patterns in {**MEASURES, "country": (COUNTRY_HEADER,)}.items():
        named = (
            i for pattern in patterns for i, header in enumerate(headers) if re.search(pattern, plain_name(header))
        )
        for position in named:
            column = cells[:, position]
            if role == "country" or read_measure(role, column, separator).count() > column.count() / 2:
                roles[position] = role
                break
    return roles


def read_measure(measure: str, column: pl.Series, separator: str) -> pl.Series:
    """A column as values or as dates. It is all null if it cannot be read."""
    # Dates that read both ways are no reason to refuse a seed; a backtest then says that it has none.
    with suppress(BadInput):
        if measure == "date":
            return _dates(column)
        return parse_numbers(without_spreadsheet_guard(column), "," if separator == ";" else ".")
    return pl.Series([None] * len(column), dtype=pl.Datetime("us") if measure == "date" else pl.Float64)


def _dates(column: pl.Series) -> pl.Series:
    """Parse dates, but not small numbers such as a year, which would pass for Unix times in 1970."""
    dates = parse_timestamps(column)
    is_small = as_text(column).cast(pl.Float64, strict=False).is_not_null() & (dates.dt.year() <= 1970)
    return dates.set(is_small.fill_null(False), None)


def per_person(found: pl.DataFrame, cells: pl.DataFrame, measures: dict[str, pl.Series]) -> pl.DataFrame:
    """From rows and the keys that they match: each person's summed value and first date."""
    if measures:
        # A row that stands twice is a slip; different rows for one person are their orders.
        is_first_copy = cells.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        found = found.filter(is_first_copy.gather(found["row"]))
    people = found.with_columns(column.gather(found["row"]).alias(name) for name, column in measures.items())
    totals = {"value": pl.when(pl.count("value") > 0).then(pl.col("value").sort().sum()), "date": pl.min("date")}
    return people.group_by("key").agg(totals[name].alias(name) for name in measures).sort("key")
