"""Charts as inline SVG. The reach chart's x is the root of a share, which gives the top of a list room."""

from collections.abc import Iterable
from datetime import date

from django import template
from django.utils.safestring import mark_safe

from audiences.core.wording import money
from workers.core.manifest import Summary

register = template.Library()
LEFT = 44
TOP = 10
WIDTH = 480
HEIGHT = 220


def _path(points: Iterable[tuple[float, float]]) -> str:
    """SVG points for (share, height) pairs, each from 0 to 1."""
    return " ".join(f"{LEFT + WIDTH * share**0.5:.1f},{TOP + HEIGHT * (1 - found):.1f}" for share, found in points)


@register.inclusion_tag("parts/reach_chart.html")
def reach_chart(series: list[Summary] | Summary) -> Summary:
    """One report's curve with its interval and a marker, or the curves of several named results."""
    if isinstance(series, dict):
        curves = {"blend": series["curve"]}
        if series.get("forecast"):
            curves = {"sort": series["forecast"]["best_sort"]["curve"], **curves}
        band = series["curve"]
    else:
        curves = {result["name"]: result.get("curve") for result in series}
        band = []

    def points(curve: Iterable[Summary], figure: str) -> list[tuple[float, float]]:
        return [(point["share"], point[figure]) for point in curve]

    chance_shares = [(step / 30) ** 2 for step in range(31)]
    return {
        "frame": {"left": LEFT, "top": TOP, "width": WIDTH, "height": HEIGHT},
        "lines": {name: _path([(0, 0), *points(curve, "recall")]) for name, curve in curves.items() if curve},
        "band": _path([*points(band, "high"), *points(reversed(band), "low")]),
        "chance": _path((share, share) for share in chance_shares),
        "across": _share_ticks(),
        "upward": {f"{found:.0%}": round(TOP + HEIGHT * (1 - found)) for found in (0, 0.25, 0.5, 0.75, 1)},
    }


@register.inclusion_tag("parts/profit_chart.html")
def profit_chart(profit: Summary, currency: str | None) -> Summary:
    """Profit against size. Deep losses far down the list are cut off, or they would flatten the part that matters."""
    profits = [point["profit"] for point in profit["curve"]]
    high = max(*profits, 1e-9)
    if profit["best_size"]:
        cutoff = min(-high, profit["expected"] * 1.2)
        low = max(min(profits), cutoff)
    else:
        low = min(*profits, -1e-9)

    def height(amount: float) -> float:
        return (amount - low) / (high - low)

    def dot(share: float, amount: float) -> list[str]:
        return _path([(share, height(amount))]).split(",")

    shown = [(point["share"], height(point["profit"])) for point in profit["curve"] if point["profit"] >= low]
    return {
        "line": _path(shown),
        "best": dot(profit["best_share"], profit["at_best_size"]) if profit["best_size"] else None,
        "chosen": dot(profit["share"], 0)[0],
        "across": _share_ticks(),
        "upward": {
            money(amount, currency): round(TOP + HEIGHT * (1 - height(amount)))
            for amount in (low, 0, high)
            if not amount or abs(height(amount) - height(0)) > 0.1
        },
    }


def _share_ticks() -> dict[str, int]:
    return {f"{share:.0%}": round(LEFT + WIDTH * share**0.5) for share in (0.01, 0.05, 0.1, 0.25, 0.5, 1)}


@register.inclusion_tag("parts/map.html")
def people_map(dots: dict[str, list[list[float]]]) -> Summary:
    def circles(layer: str) -> str:
        """A template's loop over hundreds would take longer than all the rest of the page. They hold only numbers."""
        return mark_safe(
            "".join(f'<circle cx="{10 + 480 * x:.0f}" cy="{270 - 260 * y:.0f}" r="3.5"/>' for x, y in dots[layer])
        )

    return {"layers": {layer: circles(layer) for layer in ("rest", "audience", "seed")}}


@register.filter
def headlines(recall_at: dict[str, float]) -> list[float]:
    """The recalls in order of share. They are sorted here, since JSON keeps no order in PostgreSQL."""
    return [recall_at[top] for top in sorted(recall_at, key=lambda top: float(top[:-1]))]


def _line_chart(lines: list[tuple[str, str, list[tuple[float, float]]]], x: str, y: str, **words: str) -> Summary:
    """Each line has a style, a title and points. `x` and `y` are the formats of the axes' labels."""
    xs, ys = zip(*(point for *_, points in lines for point in points), strict=True)
    left = min(xs)
    x_range = max(xs) - min(xs) or 1
    low = min(ys)
    y_range = max(ys) - min(ys) or 1e-3

    def drawn(points: list[tuple[float, float]]) -> str:
        return " ".join(
            f"{LEFT + WIDTH * (a - left) / x_range:.1f},{TOP + HEIGHT * (1 - (b - low) / y_range):.1f}"
            for a, b in points
        )

    return {
        "lines": [(style, title, drawn(points)) for style, title, points in lines],
        "across": [(format(left + x_range * share, x), round(LEFT + WIDTH * share)) for share in (0, 1)],
        "upward": [(format(low + y_range * n / 4, y), round(TOP + HEIGHT * (1 - n / 4))) for n in range(5)],
        **words,
    }


@register.inclusion_tag("parts/line_chart.html")
def loss_chart(curve: list[Summary]) -> Summary:
    lines = [
        (style, title, [(float(check), point[key]) for check, point in enumerate(curve, 1)])
        for style, title, key in (
            ("cosine", "On what it learns from", "training"),
            ("blend", "On later impressions", "held_out"),
        )
    ]
    return _line_chart(lines, ".0f", ".3f", axis="Checks during training", about="Log loss as training goes on")


@register.inclusion_tag("parts/line_chart.html")
def calibration_chart(tenths: list[list[float]]) -> Summary:
    exact = [(predicted, predicted) for predicted, _ in tenths]
    lines = [("chance", "Exactly right", exact), ("blend", "Real", [(predicted, real) for predicted, real in tenths])]
    return _line_chart(lines, ".0%", ".0%", axis="Predicted", about="Real click rates against predicted ones")


@register.inclusion_tag("parts/line_chart.html")
def conversion_chart(result: Summary) -> Summary:
    start = date.fromisoformat(result["start"])

    def points(side: str) -> list[tuple[float, float]]:
        days = [(date.fromisoformat(point["day"]) - start).days + 1 for point in result["curve"]]
        return [(0, 0), *zip(days, (point[side] for point in result["curve"]), strict=True)]

    lines = [("blend", "Exported", points("treated")), ("cosine", "Held back", points("control"))]
    return _line_chart(lines, ".0f", ".1%", axis="Days into the window", about="The share who had converted, by day")
