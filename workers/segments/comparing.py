"""Hold a figure or a profile column against a condition's value. An unknown value meets no comparison."""

import operator
import re
from datetime import date

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.matrices import Array
from workers.reading.contacts import COUNTRY_HEADER, country_code
from workers.segments.rule import Compare, Scalar

ORDERINGS = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def meets(column: pl.Series, compare: Compare) -> Array:
    if compare.op == "known":
        met = column.is_not_null()
    elif column.dtype.is_numeric():
        met = _numbers_meet(column.cast(pl.Float64), compare)
    elif column.dtype.is_temporal():
        met = _dates_meet(column.cast(pl.Date), compare)
    else:
        met = _texts_meet(column.cast(pl.String), compare)
    return met.fill_null(False).to_numpy()


def wanted_values(compare: Compare) -> list[Scalar]:
    if compare.value is None:
        return []
    return list(compare.value) if isinstance(compare.value, tuple) else [compare.value]


def as_text(value: Scalar) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else value


def _numbers_meet(numbers: pl.Series, compare: Compare) -> pl.Series:
    try:
        wanted = [float(value) for value in wanted_values(compare)]
    except ValueError:
        raise BadInput(f"“{compare.field}” is a number. Compare it with a number, such as 500.") from None
    if compare.op == "top":
        return _in_top(numbers, percent=wanted[0])
    return _ordered_meet(numbers, compare, pl.Series(wanted))


def _in_top(numbers: pl.Series, percent: float) -> pl.Series:
    """Of those who have any of it. Whoever ties with the last of the top is in it too."""
    positive = numbers.filter(numbers > 0)
    count = round(len(positive) * percent / 100)
    return numbers >= (positive.top_k(count).min() if count else np.inf)


def _dates_meet(dates: pl.Series, compare: Compare) -> pl.Series:
    try:
        wanted = [date.fromisoformat(as_text(value)) for value in wanted_values(compare)]
    except ValueError:
        raise BadInput(f"“{compare.field}” is a date. Compare it with a date, such as 2026-01-31.") from None
    return _ordered_meet(dates, compare, pl.Series(wanted))


def _ordered_meet(column: pl.Series, compare: Compare, wanted: pl.Series) -> pl.Series:
    if compare.op == "in":
        return column.is_in(wanted.implode())
    if compare.op not in ORDERINGS:
        raise _wrong_operator(compare)
    return ORDERINGS[compare.op](column, wanted[0])


def _texts_meet(texts: pl.Series, compare: Compare) -> pl.Series:
    """Case is ignored, and a country matches by its name or its code."""
    is_country = bool(re.search(COUNTRY_HEADER, compare.field))

    def standard(text: str) -> str:
        return (is_country and country_code(text)) or text.strip().lower()

    wanted = [as_text(value) for value in wanted_values(compare)]
    if compare.op == "contains":
        return texts.str.to_lowercase().str.contains(wanted[0].lower(), literal=True)
    if compare.op not in ("=", "!=", "in"):
        raise _wrong_operator(compare)
    standards = set(map(standard, wanted))
    spellings = [text for text in texts.drop_nulls().unique() if standard(text) in standards]
    is_equal = texts.is_in(pl.Series(spellings, dtype=pl.String).implode())
    return ~is_equal if compare.op == "!=" else is_equal


def _wrong_operator(compare: Compare) -> BadInput:
    return BadInput(f"“{compare.field}” cannot be compared by “{compare.op}”.")
