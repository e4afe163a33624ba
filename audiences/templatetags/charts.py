"""Charts as inline SVG, with even, labelled axes. `charts.js` shows each point's `data-tip`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from statistics import median

import numpy as np
from babel.numbers import format_compact_currency, format_compact_decimal
from django import template
from django.utils.safestring import mark_safe

from audiences.core.wording import money
from audiences.templatetags.ticks import even_ticks
from workers.core.manifest import Summary
from workers.core.wording import format_date

register = template.Library()
LEFT = 60
TOP = 36
WIDTH = 464
HEIGHT = 204
# The reach chart shows the top fifth of a list if that holds most of the wanted people, and else the top half.
NEAR_TOP = 0.2
TOP_HALF = 0.5
MOST_FOUND = 2 / 3
PROFIT_STEPS = 50
# An axis of whole numbers spans at least this many, so that no tick is a fraction.
MIN_WHOLE_SPAN = 5
SHARE_OF_LIST = "Share of the list that you reach, best first"
MAP_LAYERS = {"rest": "Everyone else", "audience": "The audience", "seed": "The seed"}

Point = tuple[float, float]


def _percent(share: float) -> str:
    return f"{round(share * 100, 2):g}%"


def _number(value: float) -> str:
    return f"{value:,g}"


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]
    label: Callable[[float], str] = _number

    def fraction(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Plot:
    """Turns values into the coordinates that the templates draw."""

    across: Axis
    upward: Axis

    def x(self, value: float) -> str:
        return f"{LEFT + WIDTH * self.across.fraction(value):.1f}"

    def y(self, value: float) -> str:
        return f"{TOP + HEIGHT * (1 - self.upward.fraction(value)):.1f}"

    def path(self, points: Iterable[Point]) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in points)

    def tip(self, text: str, x: float, heights: dict[str, float]) -> Summary:
        """What is shown at one place along the chart: its text, and a dot on each line, by the line's style."""
        return {"text": text, "x": self.x(x), "dots": {style: self.y(y) for style, y in heights.items()}}

    def axes(self) -> Summary:
        return {
            "left": LEFT,
            "right": LEFT + WIDTH,
            "top": TOP,
            "bottom": TOP + HEIGHT,
            "width": WIDTH,
            "height": HEIGHT,
            "middle": LEFT + WIDTH // 2,
            "x_title": self.across.title,
            "y_title": self.upward.title,
            "across": [(self.across.label(tick), self.x(tick)) for tick in self.across.ticks],
            "upward": [(self.upward.label(tick), self.y(tick)) for tick in self.upward.ticks],
        }


@register.inclusion_tag("parts/reach_chart.html")
def reach_chart(series: list[Summary] | Summary) -> Summary:
    """One report's curve with its interval and a marker, or the curves of several named results."""
    if isinstance(series, dict):
        results = [{"name": "blend", "title": "This list", "curve": series["curve"]}]
        if series.get("forecast"):
            best_sort = series["forecast"]["best_sort"]
            results.append({"name": "sort", "title": f"Sorting by {best_sort['name']}", "curve": best_sort["curve"]})
        band = series["curve"]
    else:
        results = series
        band = []
    titles = {result["name"]: result["title"] for result in results}
    curves = {result["name"]: _recalls(result["curve"]) for result in results if result.get("curve")}
    found_near_top = [found for curve in curves.values() for share, found in curve.items() if share <= NEAR_TOP]
    limit = NEAR_TOP if max(found_near_top, default=0) >= MOST_FOUND else TOP_HALF
    plot = Plot(
        Axis(SHARE_OF_LIST, even_ticks(0, limit), _percent),
        Axis("Share found of the people you want", even_ticks(0, 1), _percent),
    )

    def shown(points: Iterable[Point]) -> list[Point]:
        return [(share, found) for share, found in points if share <= limit]

    def tip(share: float) -> Summary:
        found = {name: curve[share] for name, curve in curves.items() if share in curve}
        figures = [f"{titles[name]} finds {recall:.0%}." for name, recall in found.items()]
        return plot.tip("\n".join([f"Top {_percent(share)}:", *figures]), share, found)

    upper = shown((point["share"], point["high"]) for point in band)
    lower = shown((point["share"], point["low"]) for point in reversed(band))
    shares = sorted({share for curve in curves.values() for share in curve if share <= limit})
    return {
        "axes": plot.axes(),
        "limit": str(limit),
        # The first is drawn last, on top.
        "lines": {name: plot.path([(0, 0), *shown(curves[name].items())]) for name in reversed(curves)},
        "band": plot.path([*upper, *lower]),
        "chance": plot.path([(0, 0), (limit, limit)]),
        "tips": [tip(share) for share in shares],
    }


def _recalls(curve: list[Summary]) -> dict[float, float]:
    return {point["share"]: point["recall"] for point in curve}


@register.inclusion_tag("parts/profit_chart.html")
def profit_chart(profit: Summary, currency: str | None) -> Summary:
    """Profit against size, to a little past the best and the chosen sizes. Losses further down would flatten it."""
    best_share = profit["best_share"]
    furthest = min(1, max(1.5 * best_share, 1.2 * profit["share"], 0.1))
    across = Axis(SHARE_OF_LIST, even_ticks(0, furthest), _percent)
    steps = np.linspace(0, across.ticks[-1], PROFIT_STEPS + 1)
    shares = sorted({*steps.tolist(), best_share})
    curve = profit["curve"]
    amounts = np.interp(shares, [point["share"] for point in curve], [point["profit"] for point in curve]).tolist()
    ticks = even_ticks(min(0, *amounts), max(0, *amounts))
    plot = Plot(across, Axis("Expected extra profit", ticks, lambda amount: _short_money(amount, currency)))
    points = list(zip(shares, amounts, strict=True))

    def tip(share: float, amount: float) -> Summary:
        note = ", the best size" if share == best_share else ""
        outcome = f"{money(abs(amount), currency)} {'loss' if amount < 0 else 'profit'}"
        return plot.tip(f"Top {_percent(share)}{note}: {outcome}", share, {"active": amount})

    return {
        "axes": plot.axes(),
        "line": plot.path(points),
        "zero": plot.y(0),
        "best": (plot.x(best_share), plot.y(profit["at_best_size"])) if profit["best_size"] else None,
        "chosen": plot.x(profit["share"]),
        "tips": [tip(share, amount) for share, amount in points if share],
    }


def _short_money(amount: float, currency: str | None) -> str:
    """An amount that fits beside an axis: "$1.5K"."""
    if currency:
        return format_compact_currency(amount, currency, locale="en", fraction_digits=3)
    return format_compact_decimal(amount, locale="en", fraction_digits=3)


@register.inclusion_tag("parts/map.html")
def people_map(dots: dict[str, list[list[float]]]) -> Summary:
    """The dots are anonymous, so only each group's middle has a tip."""

    def out_of_100(fraction: float) -> str:
        return f"{fraction * 100:.0f}"

    plot = Plot(
        Axis("Likeness to the seed, from least to most", even_ticks(0, 1), out_of_100),
        Axis("The main way in which the seed's people differ", even_ticks(0, 1), out_of_100),
    )

    def circles(layer: str) -> str:
        """A template's loop over hundreds would take longer than all the rest of the page. They hold only numbers."""
        return mark_safe("".join(f'<circle cx="{plot.x(x)}" cy="{plot.y(y)}" r="3.5"/>' for x, y in dots[layer]))

    middles = sorted((median(x for x, _ in dots[layer]), title) for layer, title in MAP_LAYERS.items() if dots[layer])
    return {
        "axes": plot.axes(),
        "layers": {layer: circles(layer) for layer in MAP_LAYERS},
        "tips": [plot.tip(f"{title}: a typical likeness of {out_of_100(x)} out of 100", x, {}) for x, title in middles],
    }


@register.filter
def headlines(recall_at: dict[str, float]) -> list[float]:
    """The recalls in order of share. They are sorted here, since JSON keeps no order in PostgreSQL."""
    return [recall_at[top] for top in sorted(recall_at, key=lambda top: float(top[:-1]))]


def _line_chart(about: str, plot: Plot, lines: list[tuple[str, str, list[Point]]], tips: list[Summary]) -> Summary:
    """Each line has a style, a title and points."""
    drawn = [(style, title, plot.path(points)) for style, title, points in lines]
    return {"about": about, "axes": plot.axes(), "lines": drawn, "tips": tips}


def _whole_ticks(last: int) -> list[float]:
    return even_ticks(0, max(last, MIN_WHOLE_SPAN))


@register.inclusion_tag("parts/line_chart.html")
def loss_chart(curve: list[Summary]) -> Summary:
    training: list[Point] = [(check, point["training"]) for check, point in enumerate(curve, 1)]
    later: list[Point] = [(check, point["held_out"]) for check, point in enumerate(curve, 1)]
    losses = [loss for _, loss in (*training, *later)]
    plot = Plot(
        Axis("Checks during training", _whole_ticks(len(curve))),
        Axis("Error (log loss; lower is better)", even_ticks(min(losses), max(losses))),
    )
    tips = [
        plot.tip(
            f"Check {check}:\n{point['training']:.3f} on what it learns from.\n{point['held_out']:.3f} on later ones.",
            check,
            {"cosine": point["training"], "blend": point["held_out"]},
        )
        for check, point in enumerate(curve, 1)
    ]
    lines = [("cosine", "On what it learns from", training), ("blend", "On later impressions", later)]
    return _line_chart("Log loss as training goes on", plot, lines, tips)


@register.inclusion_tag("parts/line_chart.html")
def calibration_chart(tenths: list[list[float]]) -> Summary:
    points = [(predicted, real) for predicted, real in tenths]
    ticks = even_ticks(0, max(map(max, points)))
    plot = Plot(Axis("Predicted click rate", ticks, _percent), Axis("Real click rate", ticks, _percent))
    tips = [
        plot.tip(f"Predicted {predicted:.1%}, real {real:.1%}", predicted, {"blend": real})
        for predicted, real in points
    ]
    lines = [("chance", "Exactly right", [(tick, tick) for tick in ticks]), ("blend", "Real", points)]
    return _line_chart("Real click rates against predicted ones", plot, lines, tips)


@register.inclusion_tag("parts/line_chart.html")
def conversion_chart(result: Summary) -> Summary:
    start = date.fromisoformat(result["start"])
    by_day = {(date.fromisoformat(point["day"]) - start).days + 1: point for point in result["curve"]}
    highest = max(point[side] for point in by_day.values() for side in ("treated", "control"))
    plot = Plot(
        Axis("Days into the test", _whole_ticks(max(by_day))),
        Axis("Share who had converted", even_ticks(0, highest), _percent),
    )

    def points(side: str) -> list[Point]:
        return [(0, 0), *((day, point[side]) for day, point in by_day.items())]

    def tip(day: int, point: Summary) -> Summary:
        when = f"By day {day}, {format_date(date.fromisoformat(point['day']))}"
        text = f"{when}:\n{point['treated']:.1%} of those exported.\n{point['control']:.1%} of those held back."
        return plot.tip(text, day, {"blend": point["treated"], "cosine": point["control"]})

    lines = [("blend", "Exported", points("treated")), ("cosine", "Held back", points("control"))]
    tips = [tip(day, point) for day, point in by_day.items()]
    return _line_chart("The share who had converted, by day", plot, lines, tips)
