"""Buy till you die: how often a customer buys, whether they still do, and what they spend on a day that they do.

The modified BG/NBD (Batislam, Denizel and Filiztekin 2007), in which a first purchase can be the last too, and the
gamma-gamma model of spend (Fader, Hardie and Lee 2005). Unlike the papers', its forecasts use the posterior means of
a customer's rate and chance to drop out, which needs no hypergeometric function.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaln, expit, gammaln

from workers.core.matrices import Array, even_sample
from workers.history.history import History

FITTED_CUSTOMERS = 3000
# Keeps the parameters of a tiny or too regular shop from running off to infinity.
PRIOR_WEIGHT = 0.05


@dataclass(frozen=True)
class Habits:
    """What the model reads of each user. Times are days since their first purchase; with none, all are NaN."""

    # Purchase days after the first: the papers' x.
    repeats: Array
    # The time of the last purchase, t_x, and the time now, T.
    last: Array
    age: Array
    # The mean spend on a purchase day.
    day_value: Array

    @classmethod
    def of(cls, history: History) -> "Habits":
        days = history.purchase_days
        first = days.earliest(days.day)
        count = np.where(days.count > 0, days.count, np.nan)
        spend = history.purchases.total(history.purchases["spend"])
        return cls(
            repeats=count - 1, last=first - days.latest(days.day), age=first + 0.5, day_value=spend.clip(0) / count
        )

    def __getitem__(self, users: Array) -> "Habits":
        return Habits(self.repeats[users], self.last[users], self.age[users], self.day_value[users])


@dataclass(frozen=True)
class BuyTillYouDie:
    """Daily rates are Gamma(r, alpha), and chances to drop out Beta(a, b). `p`, `q` and `gamma` describe spend."""

    r: float
    alpha: float
    a: float
    b: float
    p: float
    q: float
    gamma: float

    @classmethod
    def fit(cls, customers: Habits) -> "BuyTillYouDie":
        usual_gap = (customers.age.sum() + 1) / (customers.repeats.sum() + 1)
        buying = _maximum_a_posteriori(
            lambda *values: _buying_log_likelihood(customers, *values), [1, usual_gap, 1, 10]
        )
        paying = customers[customers.day_value > 0]
        usual_value = np.median(paying.day_value) if len(paying.day_value) else 1
        spending = _maximum_a_posteriori(lambda *values: _spending_log_likelihood(paying, *values), [2, 3, usual_value])
        return cls(*buying, *spending)

    @classmethod
    def as_of(cls, history: History, back: int) -> "BuyTillYouDie":
        """Fitted on a sample of the customers, as they were on that day."""
        customers = np.flatnonzero(history.first_purchase_day >= back)
        if not len(customers):
            return cls(r=1, alpha=100, a=1, b=10, p=2, q=3, gamma=1)
        sample = history.of(even_sample(customers, FITTED_CUSTOMERS)).as_of(back)
        return cls.fit(Habits.of(sample))

    def chance_active(self, habits: Habits) -> Array:
        return expit(self.log_odds_active(habits))

    def log_odds_active(self, habits: Habits) -> Array:
        silence = np.log((self.alpha + habits.age) / (self.alpha + habits.last))
        return np.log((self.b + habits.repeats) / self.a) - (self.r + habits.repeats) * silence

    def rate(self, habits: Habits) -> Array:
        """Purchase days for each day that they stay active."""
        return (self.r + habits.repeats) / (self.alpha + habits.age)

    def usual_gap(self, habits: Habits) -> Array:
        """Days between two purchases, going by the time up to their last, in which they surely were active."""
        return (self.alpha + habits.last) / (self.r + habits.repeats)

    def expected_days(self, habits: Habits, horizon: int) -> Array:
        """The expected number of purchase days in the horizon."""
        drop_out = self.a / (self.a + self.b + habits.repeats + 1)
        return self.chance_active(habits) * -np.expm1(-self.rate(habits) * drop_out * horizon) / drop_out

    def chance_of_days(self, habits: Habits, at_least: Array | int, horizon: int) -> Array:
        """The chance of `at_least` so many purchase days in the horizon. Their number is negative binomial."""
        odds = horizon / (self.alpha + habits.age)
        return self.chance_active(habits) * betainc(at_least, self.r + habits.repeats, odds / (1 + odds))

    def day_value(self, habits: Habits) -> Array:
        """Expected spend on a purchase day: their own mean, shrunk toward everyone's if they have bought little."""
        days = habits.repeats + 1
        return self.p * (self.gamma + days * habits.day_value) / (self.p * days + self.q)


def _buying_log_likelihood(habits: Habits, r: float, alpha: float, a: float, b: float) -> Array:
    repeats = habits.repeats
    common_factor = gammaln(r + repeats) - gammaln(r) + r * np.log(alpha) + betaln(a, b + repeats + 1) - betaln(a, b)
    stayed = -(r + repeats) * np.log(alpha + habits.age)
    dropped_out = np.log(a / (b + repeats)) - (r + repeats) * np.log(alpha + habits.last)
    return common_factor + np.logaddexp(stayed, dropped_out)


def _spending_log_likelihood(habits: Habits, p: float, q: float, gamma: float) -> Array:
    """`q` is the paper's less one, so that any positive value gives a finite mean."""
    days = habits.repeats + 1
    total = days * habits.day_value
    shape = p * days
    kernel = (q + 1) * np.log(gamma) + shape * np.log(total) - (shape + q + 1) * np.log(gamma + total)
    return kernel - betaln(shape, q + 1)


def _maximum_a_posteriori(log_likelihood: Callable[..., Array], guess: list[float]) -> list[float]:
    """Fit positive parameters, with a weak normal prior on their logarithms around the `guess`."""
    start = np.log(guess)

    def loss(logs: Array) -> float:
        per_customer = log_likelihood(*np.exp(logs))
        penalty = PRIOR_WEIGHT * np.square(logs - start).sum()
        return float(penalty - per_customer.sum()) / (len(per_customer) + 1)

    bounds = [(value - 8, value + 8) for value in start]
    fitted = minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return np.exp(fitted.x).tolist()
