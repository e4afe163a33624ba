"""What each user is expected to buy and spend: a model learnt on earlier dates, averaged with buy till you die."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from workers.core.matrices import Array
from workers.core.parallel import in_threads
from workers.history.btyd import BuyTillYouDie, Habits
from workers.history.features import Features
from workers.history.history import History
from workers.replay.dates import CUTOFF_DECAY
from workers.replay.examples import ReplayExamples, ReplaySnapshot, for_everyone
from workers.replay.models import Linear, Trees
from workers.replay.scorers import weights_and_offsets
from workers.replay.targets import PurchaseTarget

# The learnt model ranks better, but carries the last months' season forward. The other is steadier in its total.
LEARNT_SHARE = 0.6
MIN_BUYERS = 30
ROUND_HORIZONS = (1, 7, 14, 30, 60, 90)


@dataclass(frozen=True)
class Outlook:
    """Each user's chance of buying and expected spend in the next `days`. Both are zero without a history."""

    days: int
    chance: Array
    # Net of refunds, and zero where purchases have no amounts.
    spend: Array


def longest_horizon(history: History) -> int:
    """The longest horizon that can be learnt, which takes some history before a cutoff and all of it after."""
    return max(1, history.period.days // 3)


def round_horizon(history: History) -> int:
    return max(days for days in ROUND_HORIZONS if days <= longest_horizon(history))


def forecast_value(history: History, model: BuyTillYouDie, features: Features, days: int) -> Outlook:
    """Forecast the next `days`. `model` and `features` are those of the history's last day."""
    habits = Habits.of(history)
    modelled = _modelled(model, habits, days, history.priced)
    learnt = _learnt(history, features, min(days, longest_horizon(history)))
    if not learnt:
        return modelled
    if learnt.days < days:
        learnt = _stretched(learnt, model, habits, days)
    # Buy till you die says nothing of those who never bought, so for them the learnt model has the whole weight.
    share = np.where(history.purchase_days.count > 0, LEARNT_SHARE, history.known())
    chance = share * learnt.chance + (1 - share) * modelled.chance
    spend = share * learnt.spend + (1 - share) * modelled.spend
    return Outlook(days, chance, spend)


def _modelled(model: BuyTillYouDie, habits: Habits, days: int, priced: bool) -> Outlook:
    """The forecast of buy till you die alone."""
    chance = model.chance_of_days(habits, at_least=1, horizon=days)
    spend = model.expected_days(habits, days) * model.day_value(habits) if priced else np.zeros(len(chance))
    return Outlook(days, np.nan_to_num(chance), np.nan_to_num(spend))


def _stretched(learnt: Outlook, model: BuyTillYouDie, habits: Habits, days: int) -> Outlook:
    """Extend a forecast to a horizon too long to learn, by how buy till you die grows between the two."""
    with np.errstate(invalid="ignore"):
        purchases_ratio = model.expected_days(habits, days) / model.expected_days(habits, learnt.days)
        chance_ratio = model.chance_of_days(habits, 1, days) / model.chance_of_days(habits, 1, learnt.days)
    purchases_ratio = np.nan_to_num(purchases_ratio, nan=days / learnt.days)
    chance_if_independent = 1 - (1 - learnt.chance) ** purchases_ratio
    chance = np.fmin(learnt.chance * chance_ratio, chance_if_independent)
    return Outlook(days, chance, learnt.spend * purchases_ratio)


def _learnt(history: History, features: Features, days: int) -> Outlook | None:
    """The chance of buying, times what a buyer spends. None where too few bought again."""
    target = PurchaseTarget(history, days)
    snapshots = in_threads(lambda back: ReplaySnapshot(target, back), target.cutoffs())
    snapshots = [snapshot for snapshot in snapshots if snapshot.known.any()]
    if not snapshots:
        return None
    examples = ReplayExamples.joined(in_threads(lambda snapshot: snapshot.examples, snapshots))
    if examples.joiners < MIN_BUYERS:
        return None
    weight, offset = weights_and_offsets(examples)
    scorers = [fit(examples.features, examples.outcome, weight, offset) for fit in (Linear.fit, Trees)]
    rates = np.array([snapshot.outcome[snapshot.known].mean() for snapshot in snapshots]).clip(1e-6, 1 - 1e-6)
    base_log_odds = np.average(logit(rates), weights=CUTOFF_DECAY ** np.arange(len(rates)))
    log_odds = for_everyone(features, lambda rows: np.mean([score(rows) for score in scorers], axis=0))
    chance = expit(base_log_odds + log_odds)
    if not history.priced:
        return Outlook(days, chance, np.zeros(history.users))
    net = np.concatenate([target.spend(snapshot.back)[snapshot.examples.user] for snapshot in snapshots])
    return Outlook(days, chance, chance * _buyers_spend(examples, net, weight, features))


def _buyers_spend(examples: ReplayExamples, net: Array, weight: Array, features: Features) -> Array | float:
    """What each user would spend if they bought, by a Poisson regression on `net`, each example's net spend."""
    paid = net.clip(0) * examples.outcome
    if not paid.any():
        return 0.0
    # Refunds beyond a period's purchases are spread over all buyers.
    total_weight = weight * examples.weight
    share_not_refunded = np.clip((total_weight @ net) / (total_weight @ paid), 0, 1)
    buyers = examples.outcome
    mean_paid = paid[buyers].mean()
    model = Linear.fit(examples.features[buyers], paid[buyers] / mean_paid, weight[buyers], offset=0, family="poisson")
    return share_not_refunded * mean_paid * np.exp(for_everyone(features, model))
