"""The stage that finds who converted in a window, and measures the lift."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import cast

import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.lift.conversions_file import InDoubt, read_conversions
from workers.lift.groups import assigned_persons, by_person, read_assigned
from workers.lift.orders import net_orders, outcomes_of, with_reasons
from workers.lift.stages import MEASURE_LIFT, MeasureInput, MeasureResult
from workers.lift.statistics import (
    BEFORE_THE_TEST,
    EVENTS_BEHIND,
    NO_VERDICT,
    conversion_curve,
    conversion_rates,
    measure_lift,
)
from workers.reading.events import PURCHASES, REFUNDS, WEIGHTS
from workers.reading.proposal import value_counts
from workers.universe.period import period_of
from workers.universe.version import earlier_rows

# A shop may have had no event on so many of a window's last days.
MAX_QUIET_DAYS = 3


@dataclass(frozen=True)
class Window:
    """Both days are part of it."""

    first: date
    last: date
    # The last day that the conversions can cover.
    known_until: date
    no_verdict: str = ""


@MEASURE_LIFT.implement
def measure(out: Path, given: MeasureInput) -> MeasureResult:
    """From an uploaded `file`, or else the version's events. A doubt about the file is returned as a `question`."""
    window = Window(given.start, given.end, min(given.end, given.asked_on), given.no_verdict)
    if given.file:
        try:
            conversions = read_conversions(out, given.file, given.identity, given.recipe, given.review)
        except InDoubt as doubt:
            return {"question": doubt.question}
        orders = net_orders(by_person(conversions.events, given.identity), PURCHASES)
        _refuse_if_all_earlier(given.file, orders, window)
        receipt = conversions.receipt
        source = "the uploaded rows" + ("" if orders["day"].count() else " (all of them, having no dates)")
    else:
        window = _as_far_as_events_go(given.version, window, given.loaded_on)
        orders = net_orders(
            by_person(_events(given.version, given.event), given.identity),
            [given.event],
            refundable=given.event in PURCHASES,
        )
        receipt = {}
        source = f"the universe's “{given.event}” events"
    assigned = read_assigned(given.cohorts)
    result = compare_sides(assigned_persons(assigned, given.identity), orders, window, given.cost)
    if given.file and all(result.get(side, {}).get("rate") == 1 for side in ("treated", "control")):
        raise BadInput(
            f"{given.file.name} has everyone in the test. List only those who converted, or mark those who did."
        )
    counts = result.pop("counts")
    result["receipt"] = {**receipt, **counts} if given.file else None
    result |= {"start": given.start.isoformat(), "end": given.end.isoformat(), "cost": given.cost, "source": source}
    return cast(MeasureResult, result)


def compare_sides(members: pl.DataFrame, orders: pl.DataFrame, window: Window, cost: float | None) -> Summary:
    """Everyone who was assigned counts, even after opting out: leaving them out would unbalance the sides."""
    if window.no_verdict == BEFORE_THE_TEST:
        members = members.with_columns(since=window.first)
    orders = with_reasons(orders, members, window.first, window.last)
    outcomes = outcomes_of(members.filter(pl.col("since") <= window.last), orders)
    if window.no_verdict:
        result = {"verdict": NO_VERDICT, "why": window.no_verdict, **conversion_rates(outcomes)}
    else:
        result = measure_lift(outcomes, cost)
    reasons = orders["left_out"]
    return {
        **result,
        "known_until": window.known_until.isoformat(),
        "curve": conversion_curve(outcomes, window.first, window.known_until),
        "counts": {"counted": reasons.null_count(), "left_out": value_counts(reasons.drop_nulls())},
    }


def _refuse_if_all_earlier(file: Path, orders: pl.DataFrame, window: Window) -> None:
    days = orders["day"].drop_nulls().sort()
    if len(days) and days[-1] < window.first:
        raise BadInput(f"The conversions in {file.name} end on {days[-1]}, before this window starts.")


def _as_far_as_events_go(version: Path, window: Window, loaded: date) -> Window:
    """A load after the window's end need not have brought any events, so its day alone proves nothing."""
    period = period_of([earlier_rows(version, "events")])
    if not period or period.last < window.first:
        ending = f"on {period.last}, " if period else ""
        raise BadInput(f"The events end {ending}before this window starts. Load newer ones, or upload who converted.")
    quiet_days = (window.last - period.last).days
    if quiet_days <= 0 or (quiet_days <= MAX_QUIET_DAYS and loaded > window.last):
        return window
    return Window(window.first, window.last, min(period.last, window.known_until), window.no_verdict or EVENTS_BEHIND)


def _events(version: Path, event: str) -> pl.DataFrame:
    events = earlier_rows(version, "events")
    if not {"timestamp", "event"} <= set(events.collect_schema()):
        raise BadInput("This universe has no named events with times. Upload who converted instead.")
    wanted = events.filter(pl.col("event").is_in([event, *REFUNDS]))
    # The price of what was viewed or put in a cart is no revenue. An event of an unknown name may be a sale.
    if event in WEIGHTS and WEIGHTS[event] < WEIGHTS["purchase"]:
        wanted = wanted.drop("value", strict=False)
    return wanted.select(pl.col("^(event|timestamp|order_id|value)$"), key="user_id").collect()
