"""Numbers, dates and products' names as messages write them."""

import re
from datetime import date

MINOR_WORDS = {"AND", "FOR", "IN", "OF", "ON", "OR", "THE", "TO", "WITH"}
# A word with a digit is a code or a size, and one with no vowel is an abbreviation.
STAYS_IN_CAPITALS = re.compile(r".*\d.*|[B-DF-HJ-NP-TV-XZ]+|LED|UK|USA?|USB")
WORD = re.compile(r"\w+(?:['\u2019]\w+|-\d\w*)*")


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 row", "1,200 rows"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def format_date(day: date) -> str:
    """A date as "5 Mar 2026"."""
    return f"{day.day} {day:%b %Y}"


def product_name(title: str | None) -> str:
    """A title for people: "SET OF 3 CAKE TINS" is "Set of 3 Cake Tins". One with any small letter keeps its case."""
    name = " ".join((title or "").split())
    if not name.isupper():
        return name

    def tamed(match: re.Match[str]) -> str:
        word = match.group()
        if word in MINOR_WORDS and match.start():
            return word.lower()
        return word if STAYS_IN_CAPITALS.fullmatch(word) else word.capitalize()

    return WORD.sub(tamed, name)
