"""Wide & Deep (Cheng et al. 2016): FTRL with L1 on the wide side, and two SELU layers on the deep one."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workers.clicks.layers import FieldEmbedding, Standardised, mlp
from workers.clicks.wide import Wide, adapt_layers, make_optimizers
from workers.core.devices import best_device
from workers.core.matrices import Array, even_sample
from workers.core.metrics import log_loss
from workers.core.parallel import spans
from workers.core.training import Trainer
from workers.predictions.examples import PredictionExamples

BATCH = 256
INFERENCE_BATCH = 2048
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.1
EMA_DECAY = 0.96
DROPOUT = 0.2
DIM = 4
HIDDEN = (128, 64)
STEPS_PER_CHECK = 50
MAX_CHECKS = 40
PATIENCE = 3
MAX_VALIDATION_ROWS = 6000


class WideDeep(nn.Module):
    def __init__(self, examples: PredictionExamples, sequence_width: int = 0) -> None:
        super().__init__()
        numbers = examples.dense.shape[1]
        self.wide = Wide(examples.sizes, numbers, outputs=1)
        self.dense = Standardised(numbers)
        self.fields = FieldEmbedding(examples.sizes, DIM)
        width = numbers + DIM * len(examples.sizes) + sequence_width
        self.deep = nn.Sequential(mlp(width, *HIDDEN, activation=nn.SELU), nn.Linear(HIDDEN[-1], 1))

    def encode_sequence(self, daily: Tensor) -> list[Tensor]:
        """Further inputs to the deep side, which a subclass makes from the daily counts."""
        return []

    def forward(self, dense: Tensor, codes: Tensor, daily: Tensor) -> Tensor:
        features = torch.cat([self.dense(dense), self.fields(codes).flatten(1)], dim=1)
        features = functional.dropout(features, DROPOUT, self.training)
        deep_inputs = torch.cat([features, *self.encode_sequence(daily)], dim=1)
        return (self.wide(codes, dense) + self.deep(deep_inputs))[:, 0]


def fit_and_predict(
    examples: PredictionExamples,
    train_rows: Array,
    validation_rows: Array,
    predicted_rows: Array,
    architecture: type[WideDeep] = WideDeep,
) -> Array:
    """Train with early stopping, and return the logits of `predicted_rows`."""
    torch.manual_seed(0)
    device = best_device()
    rng = np.random.default_rng(0)
    validation_rows = even_sample(validation_rows, MAX_VALIDATION_ROWS)
    network = architecture(examples).to(device)
    adapt_layers(network, examples.dense[even_sample(train_rows)])
    trainer = Trainer(network, make_optimizers(network, BATCH, LEARNING_RATE, WEIGHT_DECAY), EMA_DECAY)

    def inputs(rows: Array) -> list[Tensor]:
        arrays = (examples.dense[rows], examples.codes[rows], examples.daily[rows].astype(np.float32))
        return [torch.from_numpy(array).to(device) for array in arrays]

    def next_loss() -> Tensor:
        rows = rng.choice(train_rows, BATCH)
        acted = torch.tensor(examples.acted[rows], dtype=torch.float32, device=device)
        return functional.binary_cross_entropy_with_logits(network(*inputs(rows)), acted)

    @torch.inference_mode()
    def logits(rows: Array) -> Array:
        batches = [trainer.averaged(*inputs(rows[span])) for span in spans(len(rows), INFERENCE_BATCH)]
        return torch.cat(batches).cpu().numpy()

    def validate(steps: int) -> float:
        return log_loss(examples.acted[validation_rows], logits(validation_rows))

    trainer.fit(next_loss, validate, steps_per_check=STEPS_PER_CHECK, max_checks=MAX_CHECKS, patience=PATIENCE)
    return logits(predicted_rows)
