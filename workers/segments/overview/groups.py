"""Groups of people. Each is counted by evaluating a segment's rule, so the builder finds the same people."""

from typing import Any

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.reading.limits import MIN_GROUP
from workers.segments.choices import TOP_PERCENT
from workers.segments.customers import Customers
from workers.segments.evaluate import Evaluation, Lists
from workers.segments.overview.months import Month, buyers_by_month
from workers.segments.rule import parse_rule

Condition = dict[str, Any]
MAX_COHORTS = 12
# For data of at least so many days: the days since an order up to which a customer is recent, and then quiet.
RECENCY_LIMITS = {270: (60, 180), 120: (30, 90), 45: (14, 30), 0: (7, 14)}
FREQUENCIES = {"1 order": (1, 1), "2 or 3 orders": (2, 3), "4 or more orders": (4, None)}
# By recency, and then by frequency.
NAMES = (
    ("New customers", "Promising", "Champions"),
    ("Yet to return", "Cooling off", "Regulars going quiet"),
    ("Bought once, long ago", "Drifted away", "Lost regulars"),
)
UNDATED_NAMES = ("Bought once", "Came back", "Regulars")


class Groups:
    """Describes groups, and keeps who is in each."""

    def __init__(self, customers: Customers) -> None:
        self.customers = customers
        self.evaluation = Evaluation(customers, Lists())
        # For each group, by its `number`: a bit for each of the version's users.
        self.members: list[Array] = []
        self._person_of_user = customers.persons.of(customers.persons.keys)

    def persons_in(self, *conditions: Condition) -> Array:
        return self.evaluation.of(parse_rule({"all": list(conditions)}))

    def add(self, name: str, *conditions: Condition) -> Summary:
        """Its `people` are None below the privacy floor, unless there are none."""
        chosen = self.persons_in(*conditions)
        self.members.append(np.packbits(chosen[self._person_of_user]))
        return {
            "number": len(self.members) - 1,
            "name": name,
            "rule": {"all": list(conditions)},
            "people": above_floor(int(chosen.sum())),
        }

    def add_buyers(self, name: str, *conditions: Condition) -> Summary:
        """With its `share_of_customers` and `share_of_revenue`."""
        group = self.add(name, *conditions) | {"share_of_customers": None, "share_of_revenue": None}
        if not group["people"]:
            return group
        customers = self.customers
        group["share_of_customers"] = group["people"] / max(int((customers.orders() > 0).sum()), group["people"])
        if customers.has_amounts and (spend := customers.spend()).sum() > 0:
            group["share_of_revenue"] = float(spend[self.persons_in(*conditions)].sum() / spend.sum())
        return group


def above_floor(people: int) -> int | None:
    return None if 0 < people < MIN_GROUP else people


def repeat_customers(groups: Groups) -> Summary:
    return groups.add_buyers("Repeat customers", *_between("orders", 2, None))


def top_spenders(groups: Groups) -> Summary | None:
    if not groups.customers.has_amounts:
        return None
    return groups.add_buyers(f"Top {TOP_PERCENT}% by spend", {"field": "spend", "op": "top", "value": TOP_PERCENT})


def by_recency_and_frequency(groups: Groups) -> list[Summary]:
    """A row for each recency, with a group for each frequency. Without dates there is one row."""

    def row(title: str, names: tuple[str, ...], recency: list[Condition]) -> Summary:
        found = [
            groups.add_buyers(name, *_between("orders", *orders), *recency) | {"orders": frequency}
            for name, (frequency, orders) in zip(names, FREQUENCIES.items(), strict=True)
        ]
        return {"title": title, "groups": found}

    if not groups.customers.has_order_dates:
        return [row("By number of orders", UNDATED_NAMES, [])]
    days = groups.customers.period().days
    recent, quiet = next(limits for at_least, limits in RECENCY_LIMITS.items() if days >= at_least)
    field = "days_since_order"
    return [
        row(f"Last order up to {recent} days ago", NAMES[0], _between(field, 0, recent)),
        row(f"Last order {recent + 1} to {quiet} days ago", NAMES[1], _between(field, recent + 1, quiet)),
        row(f"Last order over {quiet} days ago", NAMES[2], _between(field, quiet + 1, None)),
    ]


def cohorts(groups: Groups, months: list[Month]) -> list[Summary]:
    """Those who first ordered in each of the latest months, with the share who `returned` in each month after it."""
    customers = groups.customers
    if not customers.has_order_dates:
        return []
    start = max(len(months) - MAX_COHORTS, 0)
    buyers = buyers_by_month(customers.purchases, customers.persons, months)
    counts = buyers.filter(pl.col("first") >= start).group_by("first", "month").len()
    ordered = {(first, month): people for first, month, people in counts.rows()}
    found = []
    for number, month in list(enumerate(months))[start:]:
        days = [
            {"field": "first_order_date", "op": ">=", "value": month.first.isoformat()},
            {"field": "first_order_date", "op": "<=", "value": month.last.isoformat()},
        ]
        cohort = groups.add(f"First ordered in {month.first:%B %Y}", *days)
        later = [above_floor(ordered.get((number, after), 0)) for after in range(number + 1, len(months))]
        size = cohort["people"]
        returned = [people / size if size and people is not None else None for people in later]
        found.append(cohort | month.describe() | {"returned": returned})
    return found


def _between(field: str, low: int, high: int | None) -> list[Condition]:
    if low == high:
        return [{"field": field, "op": "=", "value": low}]
    conditions = []
    if low:
        conditions.append({"field": field, "op": ">=", "value": low})
    if high is not None:
        conditions.append({"field": field, "op": "<=", "value": high})
    return conditions
