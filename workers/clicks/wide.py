"""A linear model on one-hot inputs, and FTRL-Proximal (McMahan et al. 2013), whose L1 keeps it sparse."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workers.clicks.layers import FieldEmbedding, Standardised
from workers.core.matrices import Array

BANDS = 8


class Wide(nn.Module):
    """A weight for each code, and for each band of each number."""

    edges: Tensor

    def __init__(self, sizes: list[int], numbers: int, outputs: int) -> None:
        super().__init__()
        self.weights = FieldEmbedding([*sizes, *[BANDS + 1] * numbers], outputs)
        nn.init.zeros_(self.weights.table.weight)
        self.register_buffer("edges", torch.zeros(numbers, BANDS - 1))

    def adapt(self, sample: Array) -> None:
        """Put the edges of each number's bands at its quantiles in this sample."""
        quantiles = torch.tensor(np.arange(1, BANDS) / BANDS).float()
        edges = torch.tensor(sample).nanquantile(quantiles, dim=0)
        self.edges.copy_(edges.T.nan_to_num(0))

    def forward(self, codes: Tensor, dense: Tensor) -> Tensor:
        bands = torch.searchsorted(self.edges, dense.T.contiguous()).T
        bands = bands.masked_fill(dense.isnan(), BANDS)  # Unknown numbers have a band of their own.
        return self.weights(torch.cat([codes, bands], dim=1)).sum(dim=1)


def adapt_layers(network: nn.Module, sample: Array) -> None:
    """Fit a network's scaling and bands to a sample of the dense features. Call it before training."""
    for layer in network.modules():
        if isinstance(layer, Standardised | Wide):
            layer.adapt(sample)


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
            # As in the paper, n sums the squared gradients, and z the adjusted ones.
            state = self.state[weights]
            if not state:
                state.update(z=torch.zeros_like(weights), n=torch.zeros_like(weights))
            gradient = weights.grad * self.rows
            old_root = state["n"].sqrt()
            new_root = state["n"].addcmul_(gradient, gradient).sqrt()
            sigma = (new_root - old_root) / self.alpha
            state["z"] += gradient - sigma * weights
            shrunk = nn.functional.softshrink(state["z"], self.l1)
            weights.copy_(-shrunk / ((1 + new_root) / self.alpha + self.l2))


def make_optimizers(
    network: nn.Module, batch_size: int, learning_rate: float, weight_decay: float
) -> list[torch.optim.Optimizer]:
    """FTRL for a network's wide parts, and AdamW for the rest."""
    wide = [weights for layer in network.modules() if isinstance(layer, Wide) for weights in layer.parameters()]
    wide_ids = {id(weights) for weights in wide}
    deep = [weights for weights in network.parameters() if id(weights) not in wide_ids]
    adam = torch.optim.AdamW(deep, learning_rate, weight_decay=weight_decay, fused=True)
    if not wide:
        return [adam]
    return [adam, Ftrl(wide, rows=batch_size)]
