"""A shop's own rhythm: how long its customers usually take to order again, and so when one has gone quiet."""

from functools import lru_cache

import numpy as np

from workers.reading.limits import MIN_GROUP
from workers.segments.customers import Customers
from workers.segments.purchases import UNDATED

# If orders come at random at a steady rate, seven gaps in eight are shorter than three times the median.
GAPS_UNTIL_QUIET = 3
MIN_QUIET_DAYS = 7
QUIET_DAYS_WITHOUT_RHYTHM = 90


@lru_cache(maxsize=8)
def usual_gap(customers: Customers) -> int | None:
    """The median of the days between one person's order days. None if fewer than ten people have ordered again."""
    purchases = customers.purchases
    is_dated_order = purchases["opens_order"] & (purchases["days_back"] != UNDATED)
    persons = customers.persons.of(purchases["key"][is_dated_order])
    days_back = purchases["days_back"][is_dated_order]
    order = np.lexsort((days_back, persons))
    persons = persons[order]
    gaps = np.diff(days_back[order])
    is_repeat = (np.diff(persons) == 0) & (gaps > 0) & (persons[1:] < customers.persons.count)
    if len(np.unique(persons[1:][is_repeat])) < MIN_GROUP:
        return None
    return round(float(np.median(gaps[is_repeat])))


def quiet_days(customers: Customers) -> int:
    """How long without an order counts as quiet. It is at most half of the history, so that someone can have been."""
    gap = usual_gap(customers)
    days = max(MIN_QUIET_DAYS, GAPS_UNTIL_QUIET * gap) if gap else QUIET_DAYS_WITHOUT_RHYTHM
    days_back = customers.purchases["days_back"]
    history = int(days_back.max(initial=0, where=days_back != UNDATED))
    return max(1, min(days, history // 2))
