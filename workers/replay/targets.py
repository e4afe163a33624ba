"""What a replay predicts: who was in the seed at a cutoff, and who had the wanted outcome a horizon later."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from workers.core.matrices import Array
from workers.history.btyd import BuyTillYouDie, Habits
from workers.history.definition import OF_ITEMS, Condition, Definition
from workers.history.features import Features, days_since, log_of
from workers.history.history import History
from workers.replay.dates import cutoffs, usual_horizon

# A definition's window is also the horizon, if it spans no more than this share of the history.
MAX_HORIZON_SHARE = 0.3
# At an earlier cutoff, a window is shortened to this share of the history so far, or to the share that it has today.
MAX_WINDOW_SHARE = 0.7
MAX_JOINING_PERIODS = 12


class Target(ABC):
    """An outcome to predict. Dates are days `back` from the history's last, and arrays have a row per user."""

    history: History
    horizon: int
    # As in "those who went on to …".
    outcome_name = "join the seed"
    has_seed = True
    # Whether members must earn the outcome like anyone else, and so are examples too.
    learns_from_members = False
    # The scorers' weights, before they are fitted on the validation period.
    prior = {"logistic": 0.5, "xgboost": 0.5}

    # What puts people in the seed, where that is known.
    definition: Definition | None = None

    def known(self, back: int) -> Array:
        """Who could have been listed on that date."""
        return self.history.known(back)

    @abstractmethod
    def members(self, back: int) -> Array:
        """Who was in the seed on that date."""

    @abstractmethod
    def outcome(self, back: int) -> Array:
        """Who had the outcome in the horizon after that date."""

    def cutoffs(self) -> list[int]:
        return cutoffs(self.history.period.days, self.horizon)

    def spend(self, back: int) -> Array:
        """Each user's spend in the horizon after that date, net of refunds."""
        purchases = self.history.purchases
        return purchases.total(purchases["spend"], self.horizon, back - self.horizon)

    def extra_features(self, then: History, model: BuyTillYouDie, back: int) -> Features:
        """The features that this target adds, for the users of `then`, a history that ends at the cutoff."""
        return {}

    def tastes_of(self, members: Array, back: int) -> History:
        """The part of these members' history that may be used to find others like them."""
        return self.history.of(members).as_of(back)


class DefinitionTarget(Target):
    """Predicts who comes to meet the seed's definition. Only users in `scope` can."""

    definition: Definition

    def __init__(self, history: History, definition: Definition, scope: Array | bool = True) -> None:
        self.history = history
        self.scope = scope
        self.definition = definition
        self._rows = [condition.quantity.rows(history) for condition in definition.conditions]
        windows = [condition.days for condition in definition.conditions]
        shortest_window = min((days for days in windows if days), default=None)
        self.horizon = self._horizon(shortest_window)
        self.learns_from_members = all(days and days <= self.horizon for days in windows)
        if definition.is_about_items:
            self.prior = {"logistic": 0.35, "xgboost": 0.15, "likeness": 0.5}

    def _horizon(self, window: int | None) -> int:
        days = self.history.period.days
        if window and window <= days * MAX_HORIZON_SHARE:
            return window
        usual = usual_horizon(days)
        if self.definition.is_about_items:
            # Items come and go: a whole horizon ago, many had too few buyers to say who is like them.
            usual = max(1, usual // 2)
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
        """The conditions at a cutoff. A window that spans most of the history by then is cut, or all would meet it."""
        history_days = self.history.period.days

        def shortened(condition: Condition) -> Condition:
            if not condition.days:
                return condition
            share = max(MAX_WINDOW_SHARE, condition.days / history_days)
            longest = max(1, round((history_days - back) * share))
            return replace(condition, days=min(condition.days, longest))

        return [shortened(condition) for condition in self.definition.conditions]

    def extra_features(self, then: History, model: BuyTillYouDie, back: int) -> Features:
        features: Features = {}
        pairs = zip(self.definition.conditions, self._conditions(back), strict=True)
        for number, (stated, condition) in enumerate(pairs):
            found = _amounts(condition, then)
            # By the stated window, so that every date has the same features.
            outlasts_horizon = not stated.days or stated.days > self.horizon
            if outlasts_horizon and stated.quantity.measure not in OF_ITEMS:
                found |= _progress(condition, then, model, self.horizon)
            features |= {f"{name} {number}": values for name, values in found.items()}
        return features

    @cached_property
    def _is_defining(self) -> Array:
        return self.definition.items(self.history)

    def tastes_of(self, members: Array, back: int) -> History:
        """The members' history without the items that define the seed, which nobody outside it has."""
        then = super().tastes_of(members, back)
        return replace(then, items=then.items.where(~self._is_defining[then.items["item"]]))


class SpendTarget(DefinitionTarget):
    """Predicts who spends most in the horizon, since barely crossing a threshold of spend is worth little."""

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
            self._members[back] = self._top_spenders(back)
        return self._members[back]

    def _top_spenders(self, back: int) -> Array:
        """The top spenders among those who met the definition's other conditions."""
        known = self.known(back)
        conditions = self._conditions(back)
        totals = [rows.total(rows["amount"], one.days, back) for one, rows in zip(conditions, self._rows, strict=True)]
        spend_index = [condition.quantity.measure for condition in conditions].index("spend")
        eligible = known.copy()
        for index, condition in enumerate(conditions):
            if index != spend_index:
                eligible &= condition.holds(totals[index])
        spend = totals[spend_index]
        threshold = _threshold_for_top(spend[eligible], self.share * known.sum())
        return eligible & (spend >= threshold)

    def outcome(self, back: int) -> Array:
        spend = self.spend(back)
        others = self.known(back) & ~self.members(back)
        top_count = min(self.share, 0.5) * others.sum()
        return self.scope & (spend >= _threshold_for_top(spend[others], top_count))

    def extra_features(self, then: History, model: BuyTillYouDie, back: int) -> Features:
        """Spend is among everyone's features already, though not over the seed's own window."""
        for condition in self._conditions(back):
            if condition.days and condition.quantity.measure == "spend":
                return {"defining amount 0": log_of(then.purchases.total(then.purchases["spend"], condition.days))}
        return {}


class JoinDateTarget(Target):
    """Predicts whose joining date falls in the horizon. `days_back` has each member's date, or NaN."""

    def __init__(self, history: History, seed: Array, days_back: Array, definition: Definition | None = None) -> None:
        self.history = history
        self.definition = definition
        # A member with no date counts as one from the start. Any date after the last day counts as the next day.
        members_joined = np.nan_to_num(days_back, nan=np.inf).clip(-1)
        # In days back, so that minus infinity means never.
        self.joined = np.where(seed, members_joined, -np.inf)
        self._dates = self.joined[seed & (self.joined < history.period.days - 1)].astype(int)
        span = np.quantile(self._dates, 0.95) - self._dates.min() + 1 if len(self._dates) else 1
        self.horizon = int(np.clip(span // 4, 1, usual_horizon(history.period.days)))

    def has_history(self) -> bool:
        """Whether most members had events before they joined. With a date of signing up, for example, none has."""
        joined_within = np.isfinite(self.joined) & (self.joined < self.history.period.days - 1)
        was_known = self.history.first_day > self.joined
        return bool(joined_within.any() and was_known[joined_within].mean() >= 0.5)

    def members(self, back: int) -> Array:
        if back == 0:
            # Today's members include those who joined after the history's last day.
            return self.joined > -np.inf
        return self.joined >= back

    def outcome(self, back: int) -> Array:
        return (self.joined < back) & (self.joined >= back - self.horizon)

    def cutoffs(self) -> list[int]:
        """Periods without a gap or an overlap, back from the last date on which anyone joined."""
        periods = np.unique((self._dates - self._dates.min()) // self.horizon)[:MAX_JOINING_PERIODS]
        backs = self._dates.min() + (periods + 1) * self.horizon
        return [back for back in backs.tolist() if back < self.history.period.days]

    def tastes_of(self, members: Array, back: int) -> History:
        """The members' history up to the day before each joined."""
        day_before = self.joined[members].clip(back - 1, self.history.period.days) + 1
        return self.history.of(members).as_of(day_before.astype(int))


class PurchaseTarget(Target):
    """Predicts who buys in the horizon. There is no seed."""

    has_seed = False

    def __init__(self, history: History, horizon: int) -> None:
        self.history = history
        self.horizon = horizon

    def members(self, back: int) -> Array:
        return np.zeros(self.history.users, bool)

    def outcome(self, back: int) -> Array:
        return self.history.purchase_days.total(1, self.horizon, back - self.horizon) > 0


def _threshold_for_top(amounts: Array, count: float) -> float:
    """The smallest of the `count` largest positive amounts, or infinity if none is positive."""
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
        features["defining recency"] = -log_of(days_since(rows), floor=3)
    return features


def _progress(condition: Condition, then: History, model: BuyTillYouDie, horizon: int) -> Features:
    """How far users are from the threshold, going by what will still be inside the window at the horizon."""
    rows = condition.quantity.rows(then)
    days_still_in_window = max(0, condition.days - horizon) if condition.days else None
    kept = rows.total(rows["amount"], days_still_in_window)
    missing = condition.threshold - kept
    features = {"missing": log_of(missing), "beyond": log_of(-missing)}
    if condition.quantity.measure in ("purchase days", "orders", "lines") and not condition.at_most:
        per_day = (rows.total(rows["amount"]) + 1) / (then.purchase_days.count + 1)
        purchase_days_needed = (missing / per_day).clip(0.01)
        chance = model.chance_of_days(Habits.of(then), purchase_days_needed, horizon)
        features["modelled chance"] = log_of(chance, floor=1e-4) - log_of(1 - np.nan_to_num(chance), floor=1e-2)
    return features
