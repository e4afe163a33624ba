"""The overview's charts by month, and its links to the segment builder."""

import json
from collections.abc import Callable
from datetime import date

from babel.numbers import format_compact_currency, format_compact_decimal
from django import template
from django.urls import reverse

from audiences.core.wording import money, people_count
from audiences.templatetags.ticks import even_ticks
from audiences.universes.models import Universe
from workers.core.manifest import Summary

register = template.Library()
LEFT = 62
TOP = 10
WIDTH = 478
HEIGHT = 210
VISIBLE_SHARE = 0.01
MAX_MONTHS = 25
MAX_LABELS = 5
MAX_NAME = 120
# A cohort's darkest cell, as a share of the accent colour. Text stays readable on it.
DARKEST = 40


@register.filter
def as_date(day: str | None) -> date | None:
    return date.fromisoformat(day) if day else None


@register.filter
def head_count(people: int | None) -> str:
    return people_count(people)


@register.filter
def segment_url(group: Summary, universe: Universe) -> str:
    query = {"rule": json.dumps(group["rule"], separators=(",", ":")), "name": group["name"][:MAX_NAME]}
    return reverse("new-segment", args=[universe.pk], query=query)


@register.simple_tag
def shade(share: float, cohorts: list[Summary]) -> int:
    highest = max(one or 0 for cohort in cohorts for one in cohort["returned"])
    return round(DARKEST * share / highest) if highest else 0


@register.inclusion_tag("universes/month_chart.html")
def revenue_chart(months: list[Summary], currency: str) -> Summary:
    def tick(amount: float) -> str:
        if currency:
            return format_compact_currency(amount, currency, locale="en", fraction_digits=2)
        return _compact(amount)

    return _month_chart(months, "revenue", "Revenue", lambda amount: money(amount, currency), tick)


@register.inclusion_tag("universes/month_chart.html")
def count_chart(months: list[Summary], figure: str, title: str) -> Summary:
    return _month_chart(months, figure, title, lambda count: f"{count:,}", _compact, at_least=5)


def _compact(number: float) -> str:
    return format_compact_decimal(number, locale="en", fraction_digits=2)


def _month_chart(
    months: list[Summary],
    figure: str,
    title: str,
    spell: Callable[[float], str],
    tick: Callable[[float], str],
    at_least: int = 1,
) -> Summary:
    """A bar for each of the latest months, in two parts where it has `new_` and `returning_` figures."""
    months = months[-MAX_MONTHS:]
    stacks = [_stack(month, figure) for month in months]
    ends = [end for stack in stacks for _, *span in stack for end in span]
    highest = max([at_least, *ends])
    lowest = min([0, *ends])
    # A dip too small to see does not get a step of the axis to itself.
    ticks = even_ticks(lowest if lowest < -VISIBLE_SHARE * highest else 0, highest)
    step = WIDTH / len(months)
    width = min(0.72 * step, 56)
    label_every = next(every for every in (1, 2, 3, 6) if len(months) <= every * MAX_LABELS)

    def y(value: float) -> float:
        return round(TOP + HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    bars = []
    for number, (month, stack) in enumerate(zip(months, stacks, strict=True)):
        middle = LEFT + step * (number + 0.5)
        is_labelled = (len(months) - 1 - number) % label_every == 0
        bars.append(
            {
                "x": round(middle - width / 2, 1),
                "middle": round(middle),
                "label": f"{date.fromisoformat(month['first']):%b ’%y}" if is_labelled else "",
                "is_partial": month["is_partial"],
                "is_hidden": month[figure] is None,
                "tip": _tip(month, figure, spell),
                "parts": [(style, y(high), round(y(low) - y(high), 1)) for style, low, high in stack],
            }
        )
    styles = {style for stack in stacks for style, *_ in stack}
    return {
        "title": title,
        "bars": bars,
        "width": round(width, 1),
        "zero": y(0),
        "upward": [(tick(value), round(y(value))) for value in ticks],
        "is_split": "new" in styles,
        "has_unsplit": "whole" in styles,
        "has_partial": any(bar["is_partial"] for bar in bars),
        "has_hidden": any(bar["is_hidden"] for bar in bars),
    }


def _stack(month: Summary, figure: str) -> list[tuple[str, float, float]]:
    """Each part's style, bottom and top. Refunds can take a part below zero."""
    if month[figure] is None:
        return []
    parts = {"whole": month[figure]}
    if month.get(f"new_{figure}") is not None:
        parts = {style: month[f"{style}_{figure}"] for style in ("returning", "new")}
    stack = []
    top = 0.0
    for style, value in parts.items():
        stack.append((style, top, top + value) if value >= 0 else (style, value, 0))
        top += max(value, 0)
    return stack


def _tip(month: Summary, figure: str, spell: Callable[[float], str]) -> str:
    first = date.fromisoformat(month["first"])
    last = date.fromisoformat(month["last"])
    when = f"{first.day} to {last.day} {first:%B %Y} only" if month["is_partial"] else f"{first:%B %Y}"
    if month[figure] is None:
        return f"{when}: {people_count(None)} people"
    tip = f"{when}: {spell(month[figure])}"
    if month.get(f"new_{figure}") is None:
        return tip
    return f"{tip} (new {spell(month[f'new_{figure}'])}, returning {spell(month[f'returning_{figure}'])})"
