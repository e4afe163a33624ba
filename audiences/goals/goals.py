"""The six goals, and what each needs of a universe."""

from collections.abc import Callable
from dataclasses import dataclass

from django.urls import reverse

from audiences.core.jobs.models import Job
from audiences.predictions.forms import timed_events
from audiences.universes.customers import customers_of
from audiences.universes.models import Universe
from workers.core.manifest import Summary
from workers.seeds.rules import possible_rules


@dataclass(frozen=True)
class Goal:
    title: str
    summary: str
    # The names of its page's URL and its API call's. Each takes the universe's id, except a list's.
    page: str
    call: str
    is_supported: Callable[[Universe], bool] = lambda universe: True
    # What it needs of the data, where `is_supported` may be false.
    needs: str = ""
    needs_build: bool = False

    def why_not(self, universe: Universe) -> str | None:
        """Missing data comes first, since a build would not help."""
        if not self.is_supported(universe):
            return f"This needs {self.needs}, and {universe} has none."
        if not self.needs_build or universe.build:
            return None
        if universe.jobs.filter(kind="build", status__in=(Job.Status.QUEUED, Job.Status.RUNNING)).exists():
            return f"This will be ready once {universe} is built, which is under way."
        return f"{universe} must be built first. A build learns which of its people are alike."


def _has_amounts(universe: Universe) -> bool:
    return customers_of(universe).has_amounts


def _has_order_dates(universe: Universe) -> bool:
    return customers_of(universe).has_order_dates


def _has_timed_events(universe: Universe) -> bool:
    return bool(timed_events(universe))


def _has_products(universe: Universe) -> bool:
    return not {"fans", "clicks"}.isdisjoint(possible_rules(universe.records(universe.latest_version)))


GOALS = {
    "list": Goal(
        "People like a list",
        "Upload people whom you already value, your seed, and find those most like them.",
        page="new-seed",
        call="api:add_seed",
        needs_build=True,
    ),
    "best-customers": Goal(
        "More like my best customers",
        "Start from your top spenders, and find who could join them. You need no file.",
        page="best-customers",
        call="api:best_customers_audience",
        is_supported=_has_amounts,
        needs="orders with amounts",
        needs_build=True,
    ),
    "likely-buyers": Goal(
        "Likely buyers",
        "Those most likely to order soon, to spend most, or to take another action.",
        page="new-prediction",
        call="api:predict_audience",
        is_supported=_has_timed_events,
        needs="orders or other activity with dates",
    ),
    "win-back": Goal(
        "Win back lapsing customers",
        "Valuable customers who have been quiet for longer than is usual in your shop.",
        page="win-back",
        call="api:win_back_audience",
        is_supported=_has_order_dates,
        needs="orders with dates",
    ),
    "launch": Goal(
        "Launch a product",
        "Whom to tell about one product, new or old. Those who already have it are left out.",
        page="launch",
        call="api:item_audience",
        is_supported=_has_products,
        needs="orders or clicks that name a product",
        needs_build=True,
    ),
    "segment": Goal(
        "A segment of my own",
        "Combine conditions, such as “spent over 500, and nothing in 60 days”, with a live count.",
        page="new-segment",
        call="api:add_segment",
    ),
}


def goals_in(universe: Universe) -> list[Summary]:
    """Each goal, with its `page`, its `api` call, and `why_not` if it cannot be had in this universe yet."""
    described = []
    for name, goal in GOALS.items():
        arguments = [] if name == "list" else [universe.pk]
        described.append(
            {
                "goal": name,
                "title": goal.title,
                "summary": goal.summary,
                "why_not": goal.why_not(universe),
                "page": reverse(goal.page, args=arguments),
                "api": reverse(goal.call, args=arguments),
            }
        )
    return described
