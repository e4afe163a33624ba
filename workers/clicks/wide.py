"""A linear model on one-hot inputs, and FTRL-Proximal (McMahan et al. 2013), whose L1 keeps it sparse."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workers.clicks.layers import Fields
from workers.core.matrices import Array

BANDS = 8


class Wide(nn.Module):
    """A weight for each code, and for each band of each number."""

    edges: Tensor

    def __init__(self, sizes: list[int], numbers: int, outputs: int) -> None:
        super().__init__()
        self.weights = Fields([*sizes, *[BANDS + 1] * numbers], outputs)
        nn.init.zeros_(self.weights.table.weight)
        self.register_buffer("edges", torch.zeros(numbers, BANDS - 1))

    def look_at(self, sample: Array) -> None:
        self.edges.copy_(
            torch.tensor(sample).nanquantile(torch.tensor(np.arange(1, BANDS) / BANDS).float(), dim=0).T.nan_to_num(0)
        )

    def forward(self, codes: Tensor, dense: Tensor) -> Tensor:
        bands = torch.searchsorted(self.edges, dense.T.contiguous()).T.masked_fill(dense.isnan(), BANDS)
        return self.weights(torch.cat([codes, bands], dim=1)).sum(dim=1)


class Ftrl(torch.optim.Optimizer):
    def __init__(
        self, weights: Iterable[Tensor], rows: int, alpha: float = 0.02, l1: float = 1, l2: float = 20
    ) -> None:
        """A gradient is of a mean over so many `rows`; the penalties are against their sum."""
        super().__init__(weights, {})
        self.rows = rows
        self.alpha = alpha
        self.l1 = l1
        self.l2 = l2

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for weights in self.param_groups[0]["params"]:
            state = self.state[weights] = self.state[weights] or {name: torch.zeros_like(weights) for name in "zn"}
            gradient = weights.grad * self.rows
            before = state["n"].sqrt()
            root = state["n"].addcmul_(gradient, gradient).sqrt()
            state["z"] += gradient - (root - before) / self.alpha * weights
            weights.copy_(-nn.functional.softshrink(state["z"], self.l1) / ((1 + root) / self.alpha + self.l2))


def optimisers(network: nn.Module, rows: int, rate: float, decay: float) -> list[torch.optim.Optimizer]:
    """FTRL for a network's wide parts, and AdamW for the rest."""
    wide = [weights for part in network.modules() if isinstance(part, Wide) for weights in part.parameters()]
    deep = [weights for weights in network.parameters() if not any(weights is other for other in wide)]
    adam = torch.optim.AdamW(deep, rate, weight_decay=decay, fused=True)
    return [adam, Ftrl(wide, rows)] if wide else [adam]
