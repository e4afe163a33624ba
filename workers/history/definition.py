"""What puts a user in a seed, in a form that can be applied on any earlier date."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from workers.core.matrices import Array
from workers.history.daily import Daily
from workers.history.history import History
from workers.reading.layout import counted

Measure = Literal["spend", "orders", "lines", "purchase days", "active days", "events", "bought", "liked"]
OF_PURCHASES: tuple[Measure, ...] = ("spend", "orders", "lines", "purchase days", "bought")
OF_ITEMS: tuple[Measure, ...] = ("bought", "liked")
FILE = "definition.json"


@dataclass(frozen=True)
class Quantity:
    """Something that adds up over days. `subject` is an event's name, or item ids; `title` is what they are called."""

    measure: Measure
    subject: tuple[str, ...] = ()
    title: str = ""

    def rows(self, history: History) -> Daily:
        """With an `amount` on each."""
        if self.measure in OF_ITEMS:
            items = history.items
            is_subject = self.items(history)[items["item"]]
            return items.where(is_subject & items["bought"] if self.measure == "bought" else is_subject).with_amount(1)
        if self.measure == "events":
            events = history.of_kind(self.subject[0])
            return events.with_amount(events["count"])
        if self.measure == "purchase days":
            return history.purchase_days.with_amount(1)
        if self.measure == "active days":
            return history.active_days.with_amount(1)
        return history.purchases.with_amount(history.purchases[self.measure])

    def items(self, history: History) -> Array:
        """For each item of the catalogue, whether this is about it."""
        return history.catalogue["item_id"].is_in(self.subject if self.measure in OF_ITEMS else []).to_numpy()


@dataclass(frozen=True)
class Condition:
    """A quantity against a threshold: in all, or over the last so many days."""

    quantity: Quantity
    threshold: float
    days: int | None = None
    at_most: bool = False

    def holds(self, totals: Array) -> Array:
        # Sums of money differ in their last bits with the order in which they are added.
        slack = 1e-6
        return totals <= self.threshold + slack if self.at_most else totals >= self.threshold - slack

    def __str__(self) -> str:
        window = f" in the last {counted(self.days, 'day')}" if self.days else ""
        measure = self.quantity.measure
        bound = "at most" if self.at_most else "at least"
        if measure == "spend":
            # Rounded, since the exact figure is one person's.
            return f"spent about {float(f'{self.threshold:.3g}'):,.10g} or {'less' if self.at_most else 'more'}{window}"
        did, did_not, unit = {
            "orders": ("ordered", "did not order", "{} time"),
            "lines": ("bought", "bought nothing", "{} product"),
            "purchase days": ("bought", "bought nothing", "on {} day"),
            "active days": ("were active", "were not active", "on {} day"),
            "events": (f"had the event “{self.quantity.title}”", f"had no event “{self.quantity.title}”", "{} time"),
            "bought": (f"bought {self.quantity.title}", f"did not buy {self.quantity.title}", "{} time"),
            "liked": (f"showed interest in {self.quantity.title}", f"passed over {self.quantity.title}", "{} time"),
        }[measure]
        if self.threshold == (0 if self.at_most else 1):
            return (did_not if self.at_most else did) + (window or " at any time")
        how_many = unit.format(f"{bound} {self.threshold:,.0f}") + "s" * (self.threshold != 1)
        return f"{did} {how_many}{window}"


@dataclass(frozen=True)
class Definition:
    """All of its conditions must hold."""

    conditions: tuple[Condition, ...]
    # In words, what the whole seed shares besides, such as "country: FR".
    scope: str = ""

    @classmethod
    def stated_by(cls, seed: Path) -> "Definition | None":
        """That of the rule which picked a seed, if it has one."""
        if not (seed / FILE).exists():
            return None
        conditions = []
        for fields in json.loads((seed / FILE).read_text("utf-8")):
            about = fields.pop("quantity")
            conditions.append(Condition(Quantity(about["measure"], tuple(about["subject"]), about["title"]), **fields))
        return cls(tuple(conditions))

    def save(self, seed: Path) -> None:
        (seed / FILE).write_text(json.dumps(list(map(asdict, self.conditions))), "utf-8")

    @property
    def is_about_money(self) -> bool:
        """True of those who spent much, but not of those who spent much and then stopped."""
        has_spend = any(condition.quantity.measure == "spend" for condition in self.conditions)
        return has_spend and not self.is_about_items and not any(condition.at_most for condition in self.conditions)

    @property
    def is_about_purchases(self) -> bool:
        return all(condition.quantity.measure in OF_PURCHASES for condition in self.conditions)

    @property
    def is_a_step(self) -> bool:
        """Whether it only asks for having done something once, such as sign up."""
        return all(not one.days and not one.at_most and one.threshold == 1 for one in self.conditions)

    @property
    def is_about_items(self) -> bool:
        return any(condition.quantity.measure in OF_ITEMS for condition in self.conditions)

    def items(self, history: History) -> Array:
        return np.logical_or.reduce([condition.quantity.items(history) for condition in self.conditions])

    def met(self, history: History) -> Array:
        met = history.known()
        for condition in self.conditions:
            rows = condition.quantity.rows(history)
            met &= condition.holds(rows.total(rows["amount"], condition.days))
        return met

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions)) + (f", and have {self.scope}" if self.scope else "")
