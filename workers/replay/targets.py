"""What a replay learns to foresee: who was in the seed on an earlier date, and who was wanted a horizon later."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from workers.core.matrices import Array
from workers.history.btyd import BuyTillYouDie, Habits
from workers.history.definition import OF_ITEMS, Condition, Definition
from workers.history.features import Features, days_since, log_of
from workers.history.history import History
from workers.replay.dates import cut_offs, usual_horizon


class Target(ABC):
    """Dates are days `back` from the history's last, and arrays have a row per user."""

    history: History
    horizon: int
    # As in "those who went on to …".
    outcome_name = "join the seed"
    has_seed = True
    # Whether members must earn the outcome like anyone else, and so are examples too.
    learns_from_members = False
    # The scorers' weights, before the judged period has had its say.
    prior = {"logistic": 0.5, "xgboost": 0.5}

    # What puts people in the seed, where that is known.
    definition: Definition | None = None

    def known(self, back: int) -> Array:
        """Who could have been listed on that date."""
        return self.history.known(back)

    @abstractmethod
    def members(self, back: int) -> Array: ...

    @abstractmethod
    def outcome(self, back: int) -> Array: ...

    def cut_offs(self) -> list[int]:
        return cut_offs(self.history.period.days, self.horizon)

    def spend(self, back: int) -> Array:
        """Over the horizon that followed, net of refunds."""
        purchases = self.history.purchases
        return purchases.total(purchases["spend"], self.horizon, back - self.horizon)

    def evidence(self, then: History, model: BuyTillYouDie, back: int) -> Features:
        """Features of this target's own, for some users as they were then."""
        return {}

    def tastes_of(self, members: Array, back: int) -> History:
        """What may be used of these members to tell who is like them."""
        return self.history.of(members).as_of(back)


class Meeting(Target):
    """Wanted are those who come to meet the seed's definition. Only those in `scope` can."""

    definition: Definition

    def __init__(self, history: History, definition: Definition, scope: Array | bool = True) -> None:
        self.history = history
        self.scope = scope
        self.definition = definition
        self._rows = [condition.quantity.rows(history) for condition in definition.conditions]
        windows = [condition.days for condition in definition.conditions]
        self.horizon = self._horizon(min(filter(None, windows), default=None))
        self.learns_from_members = all(days and days <= self.horizon for days in windows)
        if definition.is_about_items:
            self.prior = {"logistic": 0.35, "xgboost": 0.15, "likeness": 0.5}

    def _horizon(self, window: int | None) -> int:
        days = self.history.period.days
        if window and window <= days * 0.3:
            return window
        # Items come and go: a whole horizon ago, many had too few buyers to say who is like them.
        usual = max(1, usual_horizon(days) // 2) if self.definition.is_about_items else usual_horizon(days)
        return min(window or usual, usual)

    def known(self, back: int) -> Array:
        return self.history.known(back) & self.scope

    def members(self, back: int) -> Array:
        return self._met(back, self._conditions(back))

    def outcome(self, back: int) -> Array:
        return self._met(back - self.horizon, self._conditions(back))

    def _met(self, back: int, conditions: list[Condition]) -> Array:
        met = self.known(back)
        for condition, rows in zip(conditions, self._rows, strict=True):
            met &= condition.holds(rows.total(rows["amount"], condition.days, back))
        return met

    def _conditions(self, back: int) -> list[Condition]:
        """A window that would span most of the history of an earlier date is shortened, or it would hold everyone."""
        whole = self.history.period.days

        def fitting(days: int) -> int:
            return min(days, max(1, round((whole - back) * max(0.7, days / whole))))

        return [replace(one, days=fitting(one.days)) if one.days else one for one in self.definition.conditions]

    def evidence(self, then: History, model: BuyTillYouDie, back: int) -> Features:
        features: Features = {}
        pairs = zip(self.definition.conditions, self._conditions(back), strict=True)
        for number, (stated, condition) in enumerate(pairs):
            found = _amounts(condition, then)
            # By the stated window, so that every date has the same features.
            if (not stated.days or stated.days > self.horizon) and stated.quantity.measure not in OF_ITEMS:
                found |= _progress(condition, then, model, self.horizon)
            features |= {f"{name} {number}": values for name, values in found.items()}
        return features

    @cached_property
    def _is_defining(self) -> Array:
        return self.definition.items(self.history)

    def tastes_of(self, members: Array, back: int) -> History:
        """Without the items that define the seed, which nobody outside it has."""
        then = super().tastes_of(members, back)
        return replace(then, items=then.items.where(~self._is_defining[then.items["item"]]))


class Spending(Meeting):
    """Barely crossing a threshold of money is worth little, so wanted are those who spend most in the horizon."""

    outcome_name = "spend most"

    def __init__(self, history: History, definition: Definition, scope: Array | bool = True) -> None:
        super().__init__(history, definition, scope)
        self.learns_from_members = True
        self.share = super().members(0).sum() / max(1, self.known(0).sum())
        self._members: dict[int, Array] = {}

    def _horizon(self, window: int | None) -> int:
        usual = usual_horizon(self.history.period.days)
        return min(window or usual, usual)

    def members(self, back: int) -> Array:
        """Spend piles up, so an earlier date has a lower threshold: the one that takes the same share of users."""
        if back not in self._members:
            known = self.known(back)
            conditions = self._conditions(back)
            totals = [
                rows.total(rows["amount"], one.days, back) for one, rows in zip(conditions, self._rows, strict=True)
            ]
            first = [condition.quantity.measure for condition in conditions].index("spend")
            spend = totals.pop(first)
            del conditions[first]
            eligible = np.logical_and.reduce([known, *map(Condition.holds, conditions, totals)])
            self._members[back] = eligible & (spend >= _least_of_top(spend[eligible], self.share * known.sum()))
        return self._members[back]

    def outcome(self, back: int) -> Array:
        spend = self.spend(back)
        others = self.known(back) & ~self.members(back)
        return self.scope & (spend >= _least_of_top(spend[others], min(self.share, 0.5) * others.sum()))

    def evidence(self, then: History, model: BuyTillYouDie, back: int) -> Features:
        """Spend is among everyone's features already, though not over the seed's own window."""
        for condition in self._conditions(back):
            if condition.days and condition.quantity.measure == "spend":
                return {"defining amount 0": log_of(then.purchases.total(then.purchases["spend"], condition.days))}
        return {}


class Dated(Target):
    """Wanted are those whose own date falls in the horizon. `days_back` has those dates, or NaN."""

    def __init__(self, history: History, seed: Array, days_back: Array, definition: Definition | None = None) -> None:
        self.history = history
        self.definition = definition
        # A member with no date always was one. One who joined after the last day is the same to us as on the next.
        self.joined = np.where(seed, np.nan_to_num(days_back, nan=np.inf).clip(-1), -np.inf)
        self._dates = self.joined[seed & (self.joined < history.period.days - 1)].astype(int)
        span = np.quantile(self._dates, 0.95) - self._dates.min() + 1 if len(self._dates) else 1
        self.horizon = int(np.clip(span // 4, 1, usual_horizon(history.period.days)))

    def has_history(self) -> bool:
        """Most of those who joined must have been known before. A date of signing up, for one, is no use."""
        joined_within = np.isfinite(self.joined) & (self.joined < self.history.period.days - 1)
        was_known = self.history.first_day > self.joined
        return bool(joined_within.any() and was_known[joined_within].mean() >= 0.5)

    def members(self, back: int) -> Array:
        return self.joined >= back if back else self.joined > -np.inf

    def outcome(self, back: int) -> Array:
        return (self.joined < back) & (self.joined >= back - self.horizon)

    def cut_offs(self) -> list[int]:
        """Periods without a gap or an overlap, back from the last date on which anyone joined."""
        periods = np.unique((self._dates - self._dates.min()) // self.horizon)[:12]
        backs = self._dates.min() + (periods + 1) * self.horizon
        return [back for back in backs.tolist() if back < self.history.period.days]

    def tastes_of(self, members: Array, back: int) -> History:
        """As they were before they joined."""
        day_before = self.joined[members].clip(back - 1, self.history.period.days) + 1
        return self.history.of(members).as_of(day_before.astype(int))


class Buying(Target):
    """There is no seed, and wanted is whoever buys."""

    has_seed = False

    def __init__(self, history: History, horizon: int) -> None:
        self.history = history
        self.horizon = horizon

    def members(self, back: int) -> Array:
        return np.zeros(self.history.users, bool)

    def outcome(self, back: int) -> Array:
        return self.history.purchase_days.total(1, self.horizon, back - self.horizon) > 0


def _least_of_top(amounts: Array, count: float) -> float:
    """The least that one of the top so many has. It is above zero."""
    positive = amounts[amounts > 0]
    if not len(positive):
        return np.inf
    place = max(0, len(positive) - max(1, round(count)))
    return float(np.partition(positive, place)[place])


def _amounts(condition: Condition, then: History) -> Features:
    """How much of the defining quantity users have."""
    rows = condition.quantity.rows(then)
    features = {"defining amount": log_of(rows.total(rows["amount"], condition.days))}
    if condition.days:
        features["defining amount ever"] = log_of(rows.total(rows["amount"]))
        features["defining recency"] = -log_of(days_since(rows), 3)
    return features


def _progress(condition: Condition, then: History, model: BuyTillYouDie, horizon: int) -> Features:
    """How far users are from the threshold, going by what will still be inside the window at the horizon."""
    rows = condition.quantity.rows(then)
    kept = rows.total(rows["amount"], max(0, condition.days - horizon) if condition.days else None)
    missing = condition.threshold - kept
    features = {"missing": log_of(missing), "beyond": log_of(-missing)}
    if condition.quantity.measure in ("purchase days", "orders", "lines") and not condition.at_most:
        per_day = (rows.total(rows["amount"]) + 1) / (then.purchase_days.count + 1)
        chance = model.chance_of_days(Habits.of(then), (missing / per_day).clip(0.01), horizon)
        features["modelled chance"] = log_of(chance, 1e-4) - log_of(1 - np.nan_to_num(chance), 1e-2)
    return features
