"""What an export for e-mail can say of each customer. It is judged anew at each download."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from workers.seeds.records import Records
from workers.segments.customers import Customers
from workers.segments.figures import PROFILE_PREFIX, column_name
from workers.segments.vocabulary import profile_column, profile_columns

MAX_COLUMNS = 50


@dataclass(frozen=True)
class Figure:
    title: str
    is_known: Callable[[Customers], bool]
    # A value for each person.
    values: Callable[[Customers], pl.Series]


def _rounded(values: np.ndarray) -> pl.Series:
    return pl.Series(values, nan_to_null=True).round(2)


def _last_order(customers: Customers) -> pl.Series:
    days = pl.Series(customers.days_since_order(), nan_to_null=True).cast(pl.Int64)
    return pl.select((pl.lit(customers.period().last) - pl.duration(days=pl.lit(days))).cast(pl.Date)).to_series()


FIGURES = {
    "spend": Figure("Spend", lambda customers: customers.has_amounts, lambda customers: _rounded(customers.spend())),
    "orders": Figure(
        "Orders", lambda customers: customers.sells, lambda customers: pl.Series(customers.orders()).cast(pl.Int64)
    ),
    "last_order": Figure("Last order", lambda customers: customers.has_order_dates, _last_order),
    "predicted_spend": Figure(
        "Predicted spend",
        lambda customers: customers.has_amounts and customers.has_predictions,
        lambda customers: _rounded(customers.predicted_spend()),
    ),
    "lapse_risk": Figure(
        "Lapse risk", lambda customers: customers.has_predictions, lambda customers: _rounded(customers.lapse_risk())
    ),
}


def offered(customers: Customers) -> dict[str, str]:
    """The titles of the columns that a file may have today, by their headers."""
    figures = {name: figure.title for name, figure in FIGURES.items() if figure.is_known(customers)}
    return figures | {header: title_of(header) for header in _profile_headers(customers.records)}


def title_of(header: str) -> str:
    if header in FIGURES:
        return FIGURES[header].title
    words = header.replace(PROFILE_PREFIX, "profile: ").replace("_", " ")
    return words[:1].upper() + words[1:]


@lru_cache(maxsize=16)
def _profile_headers(records: Records) -> list[str]:
    """A profile column gets a prefix where its name could be that of one of the file's own."""
    names = profile_columns(records).names()
    taken = {"key", "email", *FIGURES}
    return [
        PROFILE_PREFIX + name if name in taken or name.startswith(("pick_", PROFILE_PREFIX)) else name for name in names
    ]


def with_columns(people: pl.DataFrame, customers: Customers, headers: list[str]) -> pl.DataFrame:
    """Each `key` with those of these columns that are on offer today."""
    rows = people.select("key")
    if not headers:
        return rows
    on_offer = offered(customers)
    persons = pl.Series(customers.persons.of(rows["key"]))
    # Someone whom the latest data lacks has no figures.
    persons = persons.set(persons == customers.persons.count, None)
    for header in filter(on_offer.__contains__, headers):
        if header in FIGURES:
            values = FIGURES[header].values(customers).gather(persons)
        else:
            values = _profile_values(rows["key"], persons, customers, column_name(header))
        rows = rows.with_columns(values.alias(header))
    return rows


def _profile_values(keys: pl.Series, persons: pl.Series, customers: Customers, column: str) -> pl.Series:
    """Each key's own value, or else one that the same person has under another id."""
    known = profile_column(customers.records, column).select(key="user_id", value=pl.nth(1)).drop_nulls()
    by_person = known.select(person=pl.Series(customers.persons.of(known["key"])), other="value")
    rows = pl.DataFrame({"key": keys, "person": persons}).join(known, on="key", how="left", maintain_order="left")
    rows = rows.join(by_person.unique("person", keep="first"), on="person", how="left", maintain_order="left")
    values = rows["value"].fill_null(rows["other"])
    if values.dtype.is_float() and (values == values.round()).all() and (values.abs() < 2**53).all():
        return values.cast(pl.Int64)  # An age of 34 would be written as 34.0.
    # Only text is guarded against being read as a formula.
    return values if values.dtype.is_numeric() else values.cast(pl.String)
