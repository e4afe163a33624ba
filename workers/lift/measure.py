"""The stage that finds who converted in a window, and measures the lift."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec
import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.lift.conversions_file import UnclearFile, read_conversions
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
from workers.universe.version import scan_table

# Events that stop this many days before a window's end may still be complete: the shop was only quiet.
MAX_QUIET_DAYS = 3


@dataclass(frozen=True)
class Window:
    """The days on which conversions count, from `first` to `last` inclusive."""

    first: date
    last: date
    # The last day that the conversions can cover.
    known_until: date
    no_verdict: str = ""


@MEASURE_LIFT.implement
def measure(out: Path, given: MeasureInput) -> MeasureResult:
    """Measure the lift from an uploaded file or from the universe's events, or return a question about the file."""
    window = Window(given.start, given.end, min(given.end, given.asked_on), given.no_verdict)
    if given.file:
        return _measure_from_file(out, given.file, given, window)
    return _measure_from_events(given, window)


def _measure_from_file(out: Path, file: Path, given: MeasureInput, window: Window) -> MeasureResult:
    try:
        conversions = read_conversions(out, file, given.identity, given.recipe, always_ask=given.review)
    except UnclearFile as unclear:
        return {"question": unclear.question}
    orders = net_orders(by_person(conversions.events, given.identity), PURCHASES)
    _refuse_if_all_earlier(file, orders, window)
    result, counts = _compare(given, orders, window)
    if result.get("treated", {}).get("rate") == result.get("control", {}).get("rate") == 1:
        raise BadInput(f"{file.name} has everyone in the test. List only those who converted, or mark those who did.")
    result["receipt"] = conversions.receipt | counts
    has_dates = orders["day"].count() > 0
    result["source"] = "the uploaded rows" if has_dates else "the uploaded rows (all of them, having no dates)"
    return result


def _measure_from_events(given: MeasureInput, window: Window) -> MeasureResult:
    window = _as_far_as_events_go(given.version, window, given.loaded_on)
    events = by_person(_events(given.version, given.event), given.identity)
    orders = net_orders(events, [given.event], refundable=given.event in PURCHASES)
    result, _ = _compare(given, orders, window)
    result["receipt"] = None
    result["source"] = f"the universe's “{given.event}” events"
    return result


def _compare(given: MeasureInput, orders: pl.DataFrame, window: Window) -> tuple[MeasureResult, Summary]:
    """The result, and how many orders were counted or left out."""
    members = assigned_persons(read_assigned(given.cohorts), given.identity)
    figures = compare_sides(members, orders, window, given.cost)
    counts = figures.pop("counts")
    result = msgspec.convert(figures, MeasureResult)
    result["start"] = given.start.isoformat()
    result["end"] = given.end.isoformat()
    result["cost"] = given.cost
    return result, counts


def compare_sides(members: pl.DataFrame, orders: pl.DataFrame, window: Window, cost: float | None) -> Summary:
    """Compare the treated and control sides' conversions in the window.

    Everyone who was assigned counts, even after opting out: leaving them out would unbalance the sides.
    """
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
    """The window, marked as having no verdict if the events stop well before its end.

    A load after the window's end need not have brought any events, so its day alone proves nothing.
    """
    period = period_of([scan_table(version, "events")])
    if not period or period.last < window.first:
        ending = f"on {period.last}, " if period else ""
        raise BadInput(f"The events end {ending}before this window starts. Load newer ones, or upload who converted.")
    quiet_days = (window.last - period.last).days
    if quiet_days <= 0 or (quiet_days <= MAX_QUIET_DAYS and loaded > window.last):
        return window
    return Window(window.first, window.last, min(period.last, window.known_until), window.no_verdict or EVENTS_BEHIND)


def _events(version: Path, event: str) -> pl.DataFrame:
    events = scan_table(version, "events")
    if not {"timestamp", "event"} <= set(events.collect_schema()):
        raise BadInput("This universe has no named events with times. Upload who converted instead.")
    wanted = events.filter(pl.col("event").is_in([event, *REFUNDS]))
    # The price of what was viewed or put in a cart is no revenue. An event of an unknown name may be a sale.
    if event in WEIGHTS and WEIGHTS[event] < WEIGHTS["purchase"]:
        wanted = wanted.drop("value", strict=False)
    return wanted.select(pl.col("^(event|timestamp|order_id|value)$"), key="user_id").collect()
