"""The size of an audience, as people type it: 5000, 5% or 1-3%."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from workers.core.errors import BadInput

SHARE_OR_TIER = re.compile(r"(?:(?P<start>\d{0,3}\.?\d{1,6})%?[-–])?(?P<percent>\d{0,3}\.?\d{1,6})%")
# Plain digits, or thousands set apart by commas or points.
WHOLE_NUMBER = re.compile(r"\d{1,12}|[1-9]\d{0,2}([,.]\d{3}){1,3}")


@dataclass(frozen=True)
class Size:
    """A number of people, or a percentage of those who can be listed. A tier, "1-3%", has a `start` too."""

    people: int = 0
    percent: Decimal = Decimal(0)
    start: Decimal = Decimal(0)

    @classmethod
    def parse(cls, text: str) -> "Size":
        compact = re.sub(r"\s", "", text)
        if share := SHARE_OR_TIER.fullmatch(compact.replace(",", ".")):
            start = Decimal(share["start"] or 0)
            percent = Decimal(share["percent"])
            if start < percent <= 100:
                return cls(percent=percent, start=start)
        elif WHOLE_NUMBER.fullmatch(compact):
            people = int(re.sub("[,.]", "", compact))
            if people:
                return cls(people=people)
        raise BadInput(f"“{text[:30]}” is not a size. Give a number of people (5000), a share (5%) or a tier (1-3%).")

    def of(self, available: int) -> int:
        """Where this size ends in a list of `available` people. A share is always at least one person."""
        if self.people:
            return min(available, self.people)
        if not self.percent:
            return 0
        people = int((available * self.percent / 100).to_integral_value(ROUND_HALF_UP))
        return min(available, max(1, people))

    def start_of(self, available: int) -> int:
        """How many people come before this tier. 0 for any other size."""
        return Size(percent=self.start).of(available)

    def __str__(self) -> str:
        if not self.percent:
            return str(self.people)
        if self.start:
            return f"{self.start}-{self.percent}%"
        return f"{self.percent}%"
