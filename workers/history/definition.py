"""What puts a user in a seed, in a form that can be applied on any earlier date."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from workers.core.matrices import Array
from workers.core.wording import counted
from workers.history.daily import Daily
from workers.history.history import History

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
        """The rows of the history that count toward this quantity, each with its `amount`."""
        if self.measure in OF_ITEMS:
            items = history.items
            is_subject = self.items(history)[items["item"]]
            if self.measure == "bought":
                is_subject = is_subject & items["bought"]
            return items.where(is_subject).with_amount(1)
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
        item_ids = self.subject if self.measure in OF_ITEMS else ()
        return history.catalogue["item_id"].is_in(list(item_ids)).to_numpy()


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
        if self.quantity.measure == "spend":
            # To three significant figures, since the exact threshold is one person's spend.
            rounded = float(f"{self.threshold:.3g}")
            direction = "less" if self.at_most else "more"
            return f"spent about {rounded:,.10g} or {direction}{window}"
        did, did_not, unit = self._phrases()
        period = window or " at any time"
        if self.at_most and self.threshold == 0:
            return did_not + period
        if not self.at_most and self.threshold == 1:
            return did + period
        bound = "at most" if self.at_most else "at least"
        how_many = unit.format(f"{bound} {self.threshold:,.0f}")
        plural = "" if self.threshold == 1 else "s"
        return f"{did} {how_many}{plural}{window}"

    def _phrases(self) -> tuple[str, str, str]:
        """How to say that users did it, that they did not, and how often."""
        title = self.quantity.title
        return {
            "orders": ("ordered", "did not order", "{} time"),
            "lines": ("bought", "bought nothing", "{} product"),
            "purchase days": ("bought", "bought nothing", "on {} day"),
            "active days": ("were active", "were not active", "on {} day"),
            "events": (f"had the event “{title}”", f"had no event “{title}”", "{} time"),
            "bought": (f"bought {title}", f"did not buy {title}", "{} time"),
            "liked": (f"showed interest in {title}", f"passed over {title}", "{} time"),
        }[self.quantity.measure]


@dataclass(frozen=True)
class Definition:
    """The conditions that a user must all meet to be in a seed."""

    conditions: tuple[Condition, ...]
    # In words, what the whole seed shares besides, such as "country: FR".
    scope: str = ""

    @classmethod
    def stated_by(cls, seed: Path) -> "Definition | None":
        """The definition that was saved in a seed's folder by the rule that picked it, if any."""
        if not (seed / FILE).exists():
            return None
        conditions = []
        for fields in json.loads((seed / FILE).read_text("utf-8")):
            saved = fields.pop("quantity")
            quantity = Quantity(saved["measure"], tuple(saved["subject"]), saved["title"])
            conditions.append(Condition(quantity, **fields))
        return cls(tuple(conditions))

    def save(self, seed: Path) -> None:
        (seed / FILE).write_text(json.dumps(list(map(asdict, self.conditions))), "utf-8")

    @property
    def is_about_money(self) -> bool:
        """Whether it picks top spenders. One that picks those who spent much and then stopped does not count."""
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
        text = " and ".join(map(str, self.conditions))
        if self.scope:
            return f"{text}, and have {self.scope}"
        return text
