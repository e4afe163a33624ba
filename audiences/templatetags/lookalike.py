"""Template filters and tags for figures and navigation."""

from babel.numbers import format_currency
from django import template
from django.urls import reverse
from django.utils.html import format_html

from audiences.core.wording import money, people_count
from workers.core.wording import product_name

register = template.Library()
register.filter(people_count)
register.filter(money)
register.filter(product_name)


@register.filter
def percent(share: float, decimals: int = 0) -> str:
    return f"{share:z.{decimals}%}"


@register.filter
def share_of(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.simple_tag
def bar(share: float, style: str = "") -> str:
    """Decoration for a figure that stands beside it."""
    width = f"{min(max(share, 0), 1):.1%}"
    return format_html('<span class="bar {}" aria-hidden="true"><span style="width: {}"></span></span>', style, width)


@register.simple_tag(takes_context=True)
def nav_link(context: template.RequestContext, name: str, label: str) -> str:
    path = context.request.path
    current = "page" if path.startswith(f"/{name}/") or path == reverse(name) else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', reverse(name), current, label)


@register.filter
def exact_money(amount: float, currency: str | None) -> str:
    return format_currency(amount, currency, locale="en") if currency else f"{amount:,.2f}"


@register.filter
def change(name: str, pair: list[object]) -> str:
    """How one figure of a receipt has changed, as in "Orders: 120 to 135"."""

    def spelt(figure: object) -> str:
        if name in ("contactable", "opted_out") and isinstance(figure, int):
            return people_count(figure)
        if isinstance(figure, int | float):
            return f"{figure:,.2f}" if name == "revenue" else f"{figure:,}"
        return str(figure or "none")

    title = {"users": "people", "first": "first day", "last": "last day"}.get(name, name.replace("_", " "))
    return f"{title.capitalize()}: {spelt(pair[0])} to {spelt(pair[1])}"
