"""Wide & Deep (Cheng et al. 2016): FTRL with L1 on the wide side, and two SELU layers on the deep one."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workers.clicks.layers import Fields, Standardised, mlp
from workers.clicks.wide import Wide, optimisers
from workers.core.devices import best_device
from workers.core.matrices import Array, spaced
from workers.core.metrics import log_loss
from workers.core.parallel import spans
from workers.predictions.examples import Examples

BATCH = 256
RATE = 2e-3
DECAY = 0.1
DIM = 4
BETWEEN_CHECKS = 50
MAX_CHECKS = 40
PATIENCE = 3


class WideDeep(nn.Module):
    def __init__(self, examples: Examples, more: int = 0) -> None:
        super().__init__()
        numbers = examples.dense.shape[1]
        self.wide = Wide(examples.sizes, numbers, 1)
        self.dense = Standardised(numbers)
        self.fields = Fields(examples.sizes, DIM)
        self.deep = nn.Sequential(
            mlp(numbers + DIM * len(examples.sizes) + more, 128, 64, activation=nn.SELU), nn.Linear(64, 1)
        )

    def more(self, daily: Tensor) -> list[Tensor]:
        return []

    def forward(self, dense: Tensor, codes: Tensor, daily: Tensor) -> Tensor:
        known = functional.dropout(
            torch.cat([self.dense(dense), self.fields(codes).flatten(1)], dim=1), 0.2, self.training
        )
        return (self.wide(codes, dense) + self.deep(torch.cat([known, *self.more(daily)], dim=1)))[:, 0]


def fit_and_predict(
    examples: Examples, learnt: Array, watched: Array, asked: Array, kind: type[WideDeep] = WideDeep
) -> Array:
    torch.manual_seed(0)
    device = best_device()
    rng = np.random.default_rng(0)
    watched = spaced(watched, 6000)
    network = kind(examples).to(device)
    for part in (network.wide, network.dense):
        part.look_at(examples.dense[spaced(learnt)])
    steppers = optimisers(network, BATCH, RATE, DECAY)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.96))

    def inputs(rows: Array) -> list[Tensor]:
        arrays = (examples.dense[rows], examples.codes[rows], examples.daily[rows].astype(np.float32))
        return [torch.from_numpy(array).to(device) for array in arrays]

    @torch.inference_mode()
    def logits(model: nn.Module, rows: Array) -> Array:
        return torch.cat([model.eval()(*inputs(rows[span])) for span in spans(len(rows), 2048)]).cpu().numpy()

    best = average
    lowest = np.inf
    stale = 0
    for _ in range(MAX_CHECKS):
        for rows in rng.choice(learnt, (BETWEEN_CHECKS, BATCH)):
            network.zero_grad()
            acted = torch.tensor(examples.acted[rows], dtype=torch.float32, device=device)
            functional.binary_cross_entropy_with_logits(network(*inputs(rows)), acted).backward()
            for stepper in steppers:
                stepper.step()
            average.update_parameters(network)
        if (loss := log_loss(examples.acted[watched], logits(average, watched))) < lowest - 1e-4:
            best = copy.deepcopy(average)
            lowest = loss
            stale = 0
        elif (stale := stale + 1) == PATIENCE:
            break
    return logits(best, asked)
