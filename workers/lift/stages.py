"""The stage that measures a test's lift."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TypedDict

from workers.core.manifest import Summary
from workers.core.stages import Stage
from workers.reading.recipe import Recipe


@dataclass(frozen=True)
class MeasureInput:
    # The folder of each export that brought people into the test, and its day.
    cohorts: tuple[tuple[Path, date], ...]
    identity: Path
    version: Path
    # Who converted: those in an uploaded `file`, which is read by the `recipe`, or else those with this `event`.
    file: Path | None
    recipe: Recipe
    event: str
    # The window, inclusive.
    start: date
    end: date
    cost: float | None
    # Nothing is known past the day of asking, and no event past the day of the version's load.
    asked_on: date
    loaded_on: date
    # Why the window can have no verdict, if so.
    no_verdict: str = ""
    # Whether to ask how the file is read even where nothing is in doubt.
    review: bool = False


class MeasureResult(TypedDict, total=False):
    """Either a `question` about the file, or the result that docs/reference/lift-tests.md describes."""

    question: Summary
    verdict: str
    why: str
    start: str
    end: str
    known_until: str
    cost: float | None
    source: str
    receipt: Summary | None
    curve: list[Summary]
    treated: Summary
    control: Summary
    lift: float
    low: float
    high: float
    extra_conversions: float
    cost_per_extra_conversion: float | None
    extra_revenue: float | None
    revenue_low: float | None
    revenue_high: float | None
    return_on_spend: float | None
    return_low: float | None
    return_high: float | None


MEASURE_LIFT = Stage("measure-lift", MeasureInput, MeasureResult, "workers.lift.measure", "Measuring the lift")
