"""The stage that writes the made-up shop's tables."""

from dataclasses import dataclass
from datetime import date

from workers.core.stages import NoResult, Stage


@dataclass(frozen=True)
class ShopInput:
    """The shop is always the same, but for its dates."""

    last_day: date


WRITE_SHOP = Stage("write-shop", ShopInput, NoResult, "workers.demo.shop", "Making up a shop")
