"""Dates as people spell them, read into UTC. A time with no zone is taken as UTC."""

from datetime import date, datetime
from itertools import product

import polars as pl

from workers.core.errors import BadInput
from workers.reading.values import Ambiguous, as_text, map_values

MOMENT = pl.Datetime("us")
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
CLOCK = (
    r"(?:[t ,]|at)+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap])?\.?m?\.?\s*(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?$"
)
COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# What programs write. polars reads a column that keeps to one of these many times as fast as any other.
DAY_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")
CLOCK_FORMATS = (
    *("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f %z", " %H:%M:%S%.f UTC", " %I:%M %p", " %I:%M:%S %p"),
    *("T%H:%M:%S%.f", "T%H:%M:%S%.f%#z"),
)
EXCEL_SERIALS = (20_000, 80_000)
YEAR_LAST = r"^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)$"
TO_YEAR_FIRST = {
    r"^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?$": "$1 $2 $3",
    r"^(\d\d?)(?:st|nd|rd|th|\.)?[- ]([a-z]{3})[a-z]*[-., ]+(\d{4}|\d\d)$": "$3 $2 $1",
    r"^([a-z]{3})[a-z]*\.? +(\d\d?)(?:st|nd|rd|th)?,? +(\d{4})$": "$3 $1 $2",
}
SAMPLED_DATES = 500
MIN_COMPACT_SHARE = 0.9
# Excel counts days from 1899-12-30, so this is its serial for 1970-01-01.
EXCEL_SERIAL_OF_EPOCH = 25_569
SECONDS_PER_DAY = 86_400
# Unix times below this many seconds, which is in 1973, are not expected.
MIN_UNIX_SECONDS = 1e8
# From about 1875 to about 2220.
PLAUSIBLE_MICROSECONDS = (-3e15, 8e15)


def parse_dates(column: pl.Series, order: str = "") -> pl.Series:
    """Parse a column of dates, with null for other cells. `order` (day-first, month-first) settles 01/02/2026."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if column.dtype in (pl.Datetime, pl.Date):
        return column.cast(MOMENT)
    text = as_text(column)
    uniform = _in_one_format(text, order)
    if uniform is not None:
        return uniform
    spellings = text.drop_nulls().unique()
    return map_values(text, spellings, _spelt_dates(spellings, order).cast(MOMENT))


def parse_timestamps(column: pl.Series, order: str = "") -> pl.Series:
    """As `parse_dates`, for a column known to hold times, where plain numbers are times too."""
    if not (column.dtype.is_numeric() or column.dtype == pl.String):
        return parse_dates(column, order)
    numbers = column.cast(pl.Float64, strict=False)
    if not numbers.count():
        return parse_dates(column, order)
    if numbers.count() <= column.count() / 2:
        # A spreadsheet turns the dates that it understands into serials, and leaves the others as text.
        serials = numbers.set(~numbers.is_between(*EXCEL_SERIALS).fill_null(True), None)
        return parse_dates(column, order).fill_null(_numeric_times(serials))
    times = _numeric_times(numbers)
    if column.dtype == pl.String and numbers.count() < column.count():
        return times.fill_null(parse_dates(column, order))
    return times


def _numeric_times(numbers: pl.Series) -> pl.Series:
    """Times written as numbers: 20260325, Excel serials, or Unix time in any unit."""
    if not numbers.count():
        return numbers.cast(pl.Int64).cast(MOMENT)
    typical = float(numbers.median())  # type: ignore[arg-type]
    if spelling := _compact_format(typical):
        digits = numbers.cast(pl.Int64, strict=False).cast(pl.String)
        compact = digits.str.to_datetime(spelling, time_unit="us", strict=False)
        if compact.count() > MIN_COMPACT_SHARE * numbers.count():
            return compact
    if EXCEL_SERIALS[0] < typical < EXCEL_SERIALS[1]:
        microseconds = ((numbers - EXCEL_SERIAL_OF_EPOCH) * SECONDS_PER_DAY).round() * 1e6
    else:
        microseconds = numbers * (1e6 / _ticks_per_second(typical))
    is_implausible = ~microseconds.is_between(*PLAUSIBLE_MICROSECONDS).fill_null(True)
    return microseconds.set(is_implausible, None).cast(pl.Int64).cast(MOMENT)


def _compact_format(number: float) -> str | None:
    """The format of a date such as 20260325, if the number begins with a plausible year."""
    for digits, spelling in COMPACT.items():
        year = number / 10 ** (digits - 4)
        if 1970 <= year < 2100:
            return spelling
    return None


def _ticks_per_second(unix_time: float) -> int:
    """Tell nanoseconds, microseconds, milliseconds and seconds apart by a time's size."""
    for ticks in (10**9, 10**6, 10**3):
        if unix_time > MIN_UNIX_SECONDS * ticks:
            return ticks
    return 1


def _in_one_format(text: pl.Series, order: str) -> pl.Series | None:
    """The column's dates, if one format reads every cell, and reads a sample as `_spelt_dates` does."""
    sample = text.drop_nulls().gather_every(max(1, text.count() // SAMPLED_DATES))
    if sample.is_empty():
        return None
    try:
        expected = _spelt_dates(sample, order)
    except BadInput:  # The whole column may settle what a sample cannot.
        return None
    if expected.has_nulls():
        return None
    for day, clock in product(DAY_FORMATS, CLOCK_FORMATS):
        if _in_format(sample.head(1), day + clock)[0] is None or not _in_format(sample, day + clock).equals(expected):
            continue
        # A sample of 01/01 and 02/02 reads the same both ways, so it cannot choose between them.
        if day in ("%d/%m/%Y", "%m/%d/%Y") and (expected.dt.day() == expected.dt.month()).all():
            return None
        dates = _in_format(text, day + clock)
        # %Y takes a two-digit year for one in the first century.
        if dates.null_count() == text.null_count() and not (dates < datetime(1000, 1, 1)).any():
            return dates
    return None


def _in_format(text: pl.Series, spelling: str) -> pl.Series:
    return text.str.to_datetime(spelling, time_unit="us", strict=False).dt.replace_time_zone(None)


def _spelt_dates(spellings: pl.Series, order: str) -> pl.Series:
    """Parse dates in any mix of spellings. It is slow, so it is given only distinct values or a sample."""
    text = spellings.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(WEEKDAY, "")
    return _midnight(text.str.replace(CLOCK, ""), order) + _time_of_day(text)


def _midnight(day: pl.Series, order: str) -> pl.Series:
    """Parse dates that have no time, by rewriting each as "year month day"."""
    day = day.str.replace(YEAR_LAST, "$4 $3 $1" if _is_day_first(day, order) else "$4 $1 $3")
    for pattern, year_first in TO_YEAR_FIRST.items():
        day = day.str.replace(pattern, year_first)
    day = day.str.replace_many(MONTHS, [str(number) for number in range(1, 13)])
    # A two-digit year far ahead is a birth date.
    near = "|".join(f"{year:02}" for year in range(date.today().year % 100 + 5))
    day = day.str.replace(f"^({near}) ", "20$1 ").str.replace(r"^(\d\d) ", "19$1 ")
    return day.str.extract(r"^(\d{4} \d+ \d+)$").str.to_datetime("%Y %m %d", time_unit="us", strict=False)


def _time_of_day(text: pl.Series) -> pl.Series:
    """How long after midnight in UTC each time is. It is zero where a date has no time."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + 12 * (half == "p"))
    zone = (part("zone_hour") * 60 + part("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + part("minute") - zone) * 60 + part("second")
    clock = text.str.extract_groups(CLOCK).struct.unnest()
    return clock.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


def _is_day_first(days: pl.Series, order: str) -> bool:
    days = days.filter(days.str.contains(YEAR_LAST))
    first = days.str.extract(YEAR_LAST, group_index=1).cast(pl.Int32)
    second = days.str.extract(YEAR_LAST, group_index=3).cast(pl.Int32)
    day_first = ((first > 12) & (second <= 12)).any()
    month_first = ((second > 12) & (first <= 12)).any()
    if day_first and month_first:
        raise BadInput(
            f"The column “{days.name}” mixes day-first dates ({days.filter(first > 12)[0]}) with "
            f"month-first ones ({days.filter(second > 12)[0]}). Write them as YYYY-MM-DD."
        )
    if day_first or month_first:
        return day_first
    unclear = days.filter((first != second) & (first <= 12) & ~days.str.contains(".", literal=True))
    if not order and not unclear.is_empty():
        raise Ambiguous(
            f"In the column “{days.name}”, {unclear.min()!s} could have its day or its month first. "
            "Say which (--dates day-first or month-first), or write dates as YYYY-MM-DD.",
            option="dates",
        )
    return order != "month-first"
