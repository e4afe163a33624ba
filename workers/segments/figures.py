"""The figures about a customer that a rule can compare, besides the columns of their profile."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from workers.core.matrices import Array
from workers.segments.customers import Customers

# Before a profile column's name, where a figure has the same name.
PROFILE_PREFIX = "profile."


@dataclass(frozen=True)
class Figure:
    title: str
    unit: Literal["money", "count", "days", "date", "chance"]
    # Takes the customers and, if `has_window`, a number of days or None.
    values: Callable[..., Array]
    has_window: bool = False
    is_predicted: bool = False


FIGURES = {
    "spend": Figure("Spend", "money", Customers.spend, has_window=True),
    "orders": Figure("Number of orders", "count", Customers.orders, has_window=True),
    "average_order": Figure("Average order", "money", Customers.average_order, has_window=True),
    "days_since_order": Figure("Days since last order", "days", Customers.days_since_order),
    "days_since_first_order": Figure("Days since first order", "days", Customers.days_since_first_order),
    "first_order_date": Figure("Date of first order", "date", Customers.first_order_date),
    "predicted_spend": Figure("Predicted spend", "money", Customers.predicted_spend, is_predicted=True),
    "lapse_risk": Figure("Risk of having lapsed", "chance", Customers.lapse_risk, is_predicted=True),
}


def column_name(field: str) -> str:
    return field.removeprefix(PROFILE_PREFIX)


def field_name(column: str) -> str:
    return PROFILE_PREFIX + column if column in FIGURES else column
