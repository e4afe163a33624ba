"""The stage that writes the made-up shop's tables."""

from dataclasses import dataclass

from workers.core.stages import NoResult, Stage


@dataclass(frozen=True)
class ShopInput:
    """Empty, because the shop is always the same."""


WRITE_SHOP = Stage("write-shop", ShopInput, NoResult, "workers.demo.shop", "Making up a shop")
