"""A rule, read back in words: "People who spent more than £500 and did not order in the last 60 days"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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
AMOUNTS = {"=": "exactly", "!=": "other than", ">": "more than", ">=": "at least", "<": "less than", "<=": "at most"}
DATES = {"=": "on", "!=": "other than", ">": "after", ">=": "on or after", "<": "before", "<=": "on or before"}
# For each figure: what its people did, and its opposite, around the comparison.
FIGURE_PHRASES = {
    "spend": ("spent {}", "did not spend {}"),
    "orders": ("placed {}", "did not place {}"),
    "average_order": ("spent {} an order", "did not spend {} an order"),
    "days_since_order": ("last ordered {} ago", "did not last order {} ago"),
    "days_since_first_order": ("first ordered {} ago", "did not first order {} ago"),
    "predicted_spend": ("are predicted to spend {}", "are not predicted to spend {}"),
    "lapse_risk": ("have a lapse risk of {}", "do not have a lapse risk of {}"),
}

# A phrase, and its opposite.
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
        return f"People who {self._clause(rule, negated=False, is_nested=False)}"

    def _clause(self, rule: SegmentRule, negated: bool, is_nested: bool) -> str:
        if isinstance(rule, Not):
            return self._clause(rule.rule, not negated, is_nested)
        if not isinstance(rule, RuleGroup):
            phrase, opposite = self._phrases(rule)
            return opposite if negated else phrase
        if len(rule.rules) == 1:
            return self._clause(rule.rules[0], negated, is_nested)
        # "Not all" is "any not", which reads better than a negated bracket.
        joint = " and " if (rule.match == "all") != negated else " or "
        clause = joint.join(self._clause(part, negated, is_nested=True) for part in rule.rules)
        return f"({clause})" if is_nested else clause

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
            return _both("have a known", "have no known", title)
        if compare.op == "top":
            return _both("are", "are not", f"in the top {as_text(values[0])}% by {title}{lately}")
        amounts = _either([self._amount(value, figure) for value in values])
        if compare.field == "days_since_order" and compare.op == "<=":
            return _both("ordered", "did not order", f"in the last {amounts}")
        compared = f"{AMOUNTS[compare.op]} {amounts}" if compare.op in AMOUNTS else amounts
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
        what = f"a “{did.event.replace('_', ' ')}”"
        if did.item is not None:
            what += f" of {self.item_title(str(did.item))}"
        if did.at_least > 1:
            what += f" at least {counted(did.at_least, 'time')}"
        return _both("had", "did not have", what + _lately(did.days))


def _of_column(compare: Compare) -> Phrases:
    column = column_name(compare.field).replace("_", " ")
    values = _either([as_text(value) for value in wanted_values(compare)])
    if compare.op == "known":
        return _both("have a known", "have no known", column)
    if compare.op == "top":
        return _both("are", "are not", f"in the top {values}% by {column}")
    if compare.op in ("=", "in"):
        return _both("have", "do not have", f"the {column} {values}")
    if compare.op == "contains":
        return _both("have", "do not have", f"“{values}” in their {column}")
    is_date = isinstance(compare.value, str) and compare.value.count("-") == 2
    words = DATES if is_date else AMOUNTS
    return _both("have", "do not have", f"{column} {words[compare.op]} {values}")


def _both(verb: str, opposite: str, rest: str) -> Phrases:
    return f"{verb} {rest}", f"{opposite} {rest}"


def _lately(days: int | None) -> str:
    return f" in the last {counted(days, 'day')}" if days else ""


def _either(values: list[str]) -> str:
    if len(values) > MAX_VALUES_NAMED:
        values = [*values[:MAX_VALUES_NAMED], counted(len(values) - MAX_VALUES_NAMED, "other")]
    if len(values) < 2:
        return "".join(values)
    return f"{', '.join(values[:-1])} or {values[-1]}"
