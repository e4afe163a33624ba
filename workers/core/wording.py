"""Numbers and dates as messages write them."""

from datetime import date


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 row", "1,200 rows"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def format_date(day: date) -> str:
    """A date as "5 Mar 2026"."""
    return f"{day.day} {day:%b %Y}"
