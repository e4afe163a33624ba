"""Revenue, orders and customers, in all and by month. As on the receipt, sensitive products count here."""

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.reading.limits import MIN_GROUP
from workers.segments.customers import Persons
from workers.segments.overview.months import Month, buyers_by_month, month_numbers
from workers.segments.purchases import Purchases

WHOLE = ("revenue", "orders", "customers")
SPLIT = ("new_customers", "returning_customers", "new_revenue", "returning_revenue")


def sales(purchases: Purchases, persons: Persons, months: list[Month], floor: int = MIN_GROUP) -> Summary:
    """The totals, the `months`, and the `remainder` that no month shows. What tells of fewer than `floor` is None."""
    amount = purchases["amount"]
    opens_order = purchases["opens_order"]
    person = persons.of(purchases["key"])
    month = month_numbers(purchases["days_back"], months)
    buyers = buyers_by_month(purchases, persons, months)
    first_month = np.full(persons.count + 1, -1, np.int32)
    first_month[buyers["person"].to_numpy()] = buyers["first"].to_numpy()
    is_new = first_month[person] == month

    # The last is for the undated.
    bins = len(months) + 1
    lines = np.bincount(month, minlength=bins)
    revenue = np.bincount(month, amount, bins)
    new_revenue = np.bincount(month[is_new], amount[is_new], bins)
    orders = np.bincount(month[opens_order], minlength=bins)
    customers = np.bincount(buyers["month"], minlength=bins)
    new = np.bincount(buyers.filter(pl.col("month") == pl.col("first"))["month"], minlength=bins)
    is_hidden = (lines > 0) & (customers < floor)
    is_hidden[-1] = True

    def describe(number: int) -> Summary:
        if is_hidden[number]:
            return dict.fromkeys(WHOLE + SPLIT)
        whole = {
            "revenue": _cents(revenue[number]),
            "orders": int(orders[number]),
            "customers": int(customers[number]),
        }
        returning = customers[number] - new[number]
        if 0 < new[number] < floor or 0 < returning < floor:
            return whole | dict.fromkeys(SPLIT)
        return whole | {
            "new_customers": int(new[number]),
            "returning_customers": int(returning),
            "new_revenue": _cents(new_revenue[number]),
            "returning_revenue": _cents(revenue[number] - new_revenue[number]),
        }

    remainder: Summary = {"revenue": _cents(revenue[is_hidden].sum()), "orders": int(orders[is_hidden].sum())}
    if 0 < pl.Series(person[is_hidden[month]]).n_unique() < floor:
        remainder = dict.fromkeys(remainder)
    all_customers = int(persons.among(purchases["key"][opens_order]).sum())
    return {
        "revenue": _cents(amount.sum()),
        "orders": int(orders.sum()),
        "customers": all_customers if all_customers >= floor else None,
        "is_priced": purchases.has_amounts,
        "months": [one.describe() | describe(number) for number, one in enumerate(months) if purchases.has_dates],
        "remainder": remainder,
    }


def _cents(amount: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(float(amount), 2) + 0.0
