"""The made-up shop's win-back campaign: when it ran, and the orders that followed it."""

from datetime import date, timedelta

import numpy as np
import polars as pl

CURRENCY = "USD"
CAMPAIGN_DAYS = 28
CAMPAIGN_COST = 600
# The share of each side who order during the campaign.
TREATED_RATE = 0.19
CONTROL_RATE = 0.12


def last_day_of_shop(today: date) -> date:
    """The end of the latest month after which a whole campaign has had time to run."""
    latest_start = today - timedelta(days=CAMPAIGN_DAYS)
    return latest_start.replace(day=1) - timedelta(days=1)


def campaign_orders(people: pl.DataFrame, first_day: date) -> bytes:
    """A CSV of made-up orders by a test's people, who each have a `user_id` and are `control` or not."""
    rng = np.random.default_rng(0)
    sides = []
    for is_control, rate in ((False, TREATED_RATE), (True, CONTROL_RATE)):
        side = people.filter(control=is_control)["user_id"].sort()
        buyers = side.gather(rng.choice(len(side), round(rate * len(side)), replace=False))
        # An e-mail is answered soon or never, while the control group's orders come evenly.
        lateness = rng.random(len(buyers)) ** (1 if is_control else 1.6)
        days = [first_day + timedelta(days=int(share * CAMPAIGN_DAYS)) for share in lateness]
        amounts = rng.lognormal(mean=3.8, sigma=0.4, size=len(buyers)).round(2)
        sides.append(pl.DataFrame({"user_id": buyers, "timestamp": days, "value": amounts}))
    orders = pl.concat(sides).sort("timestamp", "user_id")
    numbered = orders.with_columns(
        order_id="W" + pl.int_range(pl.len()).cast(pl.String), event=pl.lit("purchase"), currency=pl.lit(CURRENCY)
    )
    return numbered.write_csv().encode()
