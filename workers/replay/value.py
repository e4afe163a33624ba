"""What each user is expected to buy and spend: a model learnt on earlier dates, averaged with buy till you die."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from workers.core.matrices import Array
from workers.core.parallel import in_threads
from workers.history.btyd import BuyTillYouDie, Habits
from workers.history.features import Features
from workers.history.history import History
from workers.replay.dates import FADING
from workers.replay.examples import Examples, Moment, for_everyone
from workers.replay.models import Linear, Trees
from workers.replay.scorers import weights_and_offsets
from workers.replay.targets import Buying

# The learnt model ranks better, but carries the last months' season forward. The other is steadier in its total.
LEARNT_SHARE = 0.6
MIN_BUYERS = 30
ROUND_HORIZONS = (1, 7, 14, 30, 60, 90)


@dataclass(frozen=True)
class Outlook:
    """For each user, over the next so many `days`. One with no history is expected to do nothing."""

    days: int
    chance: Array
    # Net of refunds, and zero where purchases have no amounts.
    spend: Array


def longest_horizon(history: History) -> int:
    """That can be learnt: it takes some history before a date, and the whole horizon after it."""
    return max(1, history.period.days // 3)


def round_horizon(history: History) -> int:
    return max(days for days in ROUND_HORIZONS if days <= longest_horizon(history))


def forecast_value(history: History, model: BuyTillYouDie, features: Features, days: int) -> Outlook:
    """`model` and `features` are those of the history's last day."""
    habits = Habits.of(history)
    modelled = _modelled(model, habits, days, history.priced)
    learnt = _learnt(history, features, min(days, longest_horizon(history)))
    if not learnt:
        return modelled
    if learnt.days < days:
        learnt = _stretched(learnt, model, habits, days)
    share = np.where(history.purchase_days.count > 0, LEARNT_SHARE, history.known())
    chance = share * learnt.chance + (1 - share) * modelled.chance
    return Outlook(days, chance, share * learnt.spend + (1 - share) * modelled.spend)


def _modelled(model: BuyTillYouDie, habits: Habits, days: int, priced: bool) -> Outlook:
    spend = model.expected_days(habits, days) * model.day_value(habits) * priced
    return Outlook(days, np.nan_to_num(model.chance_of_days(habits, 1, days)), np.nan_to_num(spend))


def _stretched(learnt: Outlook, model: BuyTillYouDie, habits: Habits, days: int) -> Outlook:
    """Beyond what the history can teach, as buy till you die says that a customer goes on."""
    with np.errstate(invalid="ignore"):
        more = model.expected_days(habits, days) / model.expected_days(habits, learnt.days)
        likelier = model.chance_of_days(habits, 1, days) / model.chance_of_days(habits, 1, learnt.days)
    more = np.nan_to_num(more, nan=days / learnt.days)
    chance = np.fmin(learnt.chance * likelier, 1 - (1 - learnt.chance) ** more)
    return Outlook(days, chance, learnt.spend * more)


def _learnt(history: History, features: Features, days: int) -> Outlook | None:
    """The chance of buying, times what a buyer spends. None where too few bought again."""
    target = Buying(history, days)
    moments = in_threads(lambda back: Moment(target, back), target.cut_offs())
    moments = [moment for moment in moments if moment.known.any()]
    if not moments:
        return None
    examples = Examples.joined(in_threads(lambda moment: moment.examples, moments))
    if examples.joiners < MIN_BUYERS:
        return None
    weight, offset = weights_and_offsets(examples)
    scorers = [fit(examples.features, examples.outcome, weight, offset) for fit in (Linear.fit, Trees)]
    rates = np.array([moment.outcome[moment.known].mean() for moment in moments]).clip(1e-6, 1 - 1e-6)
    usual = np.average(logit(rates), weights=FADING ** np.arange(len(rates)))
    chance = expit(usual + for_everyone(features, lambda rows: np.mean([score(rows) for score in scorers], axis=0)))
    if not history.priced:
        return Outlook(days, chance, np.zeros(history.users))
    net = np.concatenate([target.spend(moment.back)[moment.examples.user] for moment in moments])
    return Outlook(days, chance, chance * _buyers_spend(examples, net, weight, features))


def _buyers_spend(examples: Examples, net: Array, weight: Array, features: Features) -> Array | float:
    """`net` is what each example spent. Refunds beyond a period's purchases are spread over all buyers."""
    paid = net.clip(0) * examples.outcome
    if not paid.any():
        return 0.0
    kept = np.clip((weight * examples.weight) @ net / ((weight * examples.weight) @ paid), 0, 1)
    buyers = examples.outcome
    unit = paid[buyers].mean()
    model = Linear.fit(examples.features[buyers], paid[buyers] / unit, weight[buyers], 0, "poisson")
    return kept * unit * np.exp(for_everyone(features, model))
