"""A rule, read back in words: "People who spent more than £500 and did not order in the last 60 days"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from workers.core.wording import counted
from workers.segments.comparing import as_text, wanted_values
from workers.segments.figures import FIGURES, Figure, column_name
from workers.segments.rule import (
    Bought,
    BoughtFrom,
    Compare,
    Criterion,
    Did,
    HasLabel,
    InAudience,
    InSeed,
    Not,
    RuleGroup,
    SegmentRule,
)

MAX_VALUES_NAMED = 8
AMOUNTS = {"=": "exactly", "!=": "anything but", ">": "more than", ">=": "at least", "<": "less than", "<=": "at most"}
COUNTS = {**AMOUNTS, "<": "fewer than"}
DATES = {"=": "on", "!=": "any day but", ">": "after", ">=": "on or after", "<": "before", "<=": "on or before"}
# For each figure: what is true of its people, and the opposite, around the comparison.
FIGURE_PHRASES = {
    "spend": ("who spent {}", "who did not spend {}"),
    "orders": ("who placed {}", "who did not place {}"),
    "average_order": ("whose average order was {}", "whose average order was not {}"),
    "days_since_order": ("who last ordered {} ago", "whose last order, if any, was not {} ago"),
    "days_since_first_order": ("who first ordered {} ago", "whose first order, if any, was not {} ago"),
    "first_order_date": ("who first ordered {}", "whose first order, if any, was not {}"),
    "predicted_spend": ("who are predicted to spend {}", "who are not predicted to spend {}"),
    "lapse_risk": ("whose risk of having lapsed is {}", "whose risk of having lapsed is not {}"),
}
# For the usual events: what their people did, and the opposite, around the product.
EVENT_PHRASES = {
    "purchase": ("bought {}", "did not buy {}"),
    "view": ("viewed {}", "did not view {}"),
    "click": ("clicked {}", "did not click {}"),
    "refund": ("returned {}", "did not return {}"),
    "cart": ("put {} in their cart", "did not put {} in their cart"),
    "add_to_cart": ("put {} in their cart", "did not put {} in their cart"),
}

# A clause that starts with "who" or "whose", and its opposite.
Phrases = tuple[str, str]


@dataclass(frozen=True)
class Narrator:
    money: Callable[[float], str] = as_text
    # The title of the item with this id, or else the name itself.
    item_title: Callable[[str], str] = str
    # By id.
    seed_names: Mapping[int, str] = field(default_factory=dict)
    audience_names: Mapping[int, str] = field(default_factory=dict)

    def sentence(self, rule: SegmentRule) -> str:
        return f"People {self._clause(rule, negated=False, is_nested=False)}"

    def _clause(self, rule: SegmentRule, negated: bool, is_nested: bool) -> str:
        if isinstance(rule, Not):
            return self._clause(rule.rule, not negated, is_nested)
        if not isinstance(rule, RuleGroup):
            phrase, opposite = self._phrases(rule)
            return opposite if negated else phrase
        if len(rule.rules) == 1:
            return self._clause(rule.rules[0], negated, is_nested)
        if merged := self._of_any_product(rule):
            phrase, opposite = merged
            return opposite if negated else phrase
        # "Not all" is "any not", which reads better than a negated bracket.
        joint = "and" if (rule.match == "all") != negated else "or"
        clause = _joined([self._clause(part, negated, is_nested=True) for part in rule.rules], joint)
        return f"({clause})" if is_nested else clause

    def _of_any_product(self, group: RuleGroup) -> Phrases | None:
        """For a choice of products in the same days: "bought A or B", with no brackets."""
        purchases = [part for part in group.rules if isinstance(part, Bought)]
        if group.match != "any" or len(purchases) < len(group.rules) or len({one.days for one in purchases}) > 1:
            return None
        products = _either([self.item_title(str(one.bought)) for one in purchases])
        lately = _lately(purchases[0].days)
        return f"who bought either {products}{lately}", f"who did not buy {products}{lately}"

    def _phrases(self, condition: Criterion) -> Phrases:
        match condition:
            case Compare() if condition.field in FIGURES:
                return self._of_figure(condition, FIGURES[condition.field])
            case Compare():
                return _of_column(condition)
            case Bought(item, days):
                return _both("bought", "did not buy", self.item_title(str(item)) + _lately(days))
            case BoughtFrom(category, days):
                return _both("bought from", "did not buy from", category + _lately(days))
            case HasLabel(label):
                return _both("are labelled", "are not labelled", f"“{label}”")
            case Did():
                return self._of_event(condition)
            case InSeed(number):
                return _both("are on", "are not on", f"the list “{self.seed_names.get(number, number)}”")
            case InAudience(number):
                return _both("are in", "are not in", f"“{self.audience_names.get(number, number)}”")
        raise TypeError(condition)

    def _of_figure(self, compare: Compare, figure: Figure) -> Phrases:
        title = figure.title.lower()
        lately = _lately(compare.days)
        values = wanted_values(compare)
        if compare.op == "known":
            return _whose(title, "known")
        if compare.op == "top":
            return _both("are", "are not", f"in the top {as_text(values[0])}% by {title}{lately}")
        amounts = _either([self._amount(value, figure) for value in values])
        if compare.field == "days_since_order" and compare.op == "<=":
            return _both("ordered", "did not order", f"in the last {amounts}")
        if compare.field == "days_since_first_order" and compare.op == "<=":
            return _both("placed their first order", "did not place their first order", f"in the last {amounts}")
        words = {"count": COUNTS, "date": DATES}.get(figure.unit, AMOUNTS)
        compared = f"{words[compare.op]} {amounts}" if compare.op in words else amounts
        phrase, opposite = FIGURE_PHRASES[compare.field]
        return phrase.format(compared) + lately, opposite.format(compared) + lately

    def _amount(self, value: bool | float | str, figure: Figure) -> str:
        if not isinstance(value, float):
            return as_text(value)
        if figure.unit == "money":
            return self.money(value)
        if figure.unit == "chance":
            return f"{value * 100:g}%"
        unit = "day" if figure.unit == "days" else "order"
        return f"{value:,g} {unit}" if value == 1 else f"{value:,g} {unit}s"

    def _of_event(self, did: Did) -> Phrases:
        product = None if did.item is None else self.item_title(str(did.item))
        times = f" at least {counted(did.at_least, 'time')}" if did.at_least > 1 else ""
        rest = times + _lately(did.days)
        if did.event in EVENT_PHRASES:
            phrase, opposite = EVENT_PHRASES[did.event]
            return (
                f"who {phrase.format(product or 'something')}{rest}",
                f"who {opposite.format(product or 'anything')}{rest}",
            )
        event = f"“{did.event.replace('_', ' ')}”"
        if product:
            event += f" on {product}"
        return _both("did", "did not do", event + rest)


def _of_column(compare: Compare) -> Phrases:
    column = column_name(compare.field).replace("_", " ")
    values = _either([as_text(value) for value in wanted_values(compare)])
    if compare.op == "known":
        return _whose(column, "known")
    if compare.op == "top":
        return _both("are", "are not", f"in the top {values}% by {column}")
    if compare.op in ("=", "in"):
        return _whose(column, values)
    if compare.op == "contains":
        return f"whose {column} contains “{values}”", f"whose {column} does not contain “{values}”"
    if compare.op == "!=":
        return f"whose {column} is anything but {values}", f"whose {column} is {values} or unknown"
    is_date = isinstance(compare.value, str) and compare.value.count("-") == 2
    words = DATES if is_date else AMOUNTS
    return _whose(column, f"{words[compare.op]} {values}")


def _both(verb: str, opposite: str, rest: str) -> Phrases:
    return f"who {verb} {rest}", f"who {opposite} {rest}"


def _whose(subject: str, value: str) -> Phrases:
    return f"whose {subject} is {value}", f"whose {subject} is not {value}"


def _joined(clauses: list[str], joint: str) -> str:
    """A run of clauses that start with "who" says it once."""
    parts = clauses[:1]
    for previous, clause in pairwise(clauses):
        is_in_run = previous.startswith("who ") and clause.lstrip("(").startswith("who ")
        parts.append(clause.replace("who ", "", 1) if is_in_run else clause)
    if len(parts) == 2:
        return f" {joint} ".join(parts)
    return f"{', '.join(parts[:-1])}, {joint} {parts[-1]}"


def _lately(days: int | None) -> str:
    return f" in the last {counted(days, 'day')}" if days else ""


def _either(values: list[str]) -> str:
    if len(values) > MAX_VALUES_NAMED:
        values = [*values[:MAX_VALUES_NAMED], counted(len(values) - MAX_VALUES_NAMED, "other")]
    if len(values) < 2:
        return "".join(values)
    return f"{', '.join(values[:-1])} or {values[-1]}"
