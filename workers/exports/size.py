import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from workers.core.errors import BadInput


@dataclass(frozen=True)
class Size:
    """A number of people, or a percentage of those who can be listed. A tier, "1-3%", has a `start` too."""

    people: int = 0
    percent: Decimal = Decimal(0)
    start: Decimal = Decimal(0)

    @classmethod
    def parse(cls, text: str) -> "Size":
        compact = re.sub(r"\s", "", text)
        if share := re.fullmatch(r"(?:(\d{0,3}\.?\d{1,6})%?[-–])?(\d{0,3}\.?\d{1,6})%", compact.replace(",", ".")):
            start = Decimal(share[1] or 0)
            percent = Decimal(share[2])
            if start < percent <= 100:
                return cls(percent=percent, start=start)
        elif re.fullmatch(r"\d{1,12}|[1-9]\d{0,2}([,.]\d{3}){1,3}", compact) and (
            people := int(re.sub("[,.]", "", compact))
        ):
            return cls(people=people)
        raise BadInput(f"“{text[:30]}” is not a size. Give a number of people (5000), a share (5%) or a tier (1-3%).")

    def of(self, available: int) -> int:
        share = int((available * self.percent / 100).to_integral_value(ROUND_HALF_UP))
        return min(available, self.people or max(1, share)) if self.people or self.percent else 0

    def start_of(self, available: int) -> int:
        return Size(percent=self.start).of(available)

    def __str__(self) -> str:
        return f"{f'{self.start}-' if self.start else ''}{self.percent}%" if self.percent else str(self.people)
