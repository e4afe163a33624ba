"""Train, save and run any of the networks."""

import importlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from workers.clicks import Training
from workers.clicks.distributed import ProcessGroup, start_group
from workers.clicks.layers import Batch
from workers.clicks.wide import adapt_layers, make_optimizers
from workers.core import progress
from workers.core.devices import best_device
from workers.core.matrices import Array, even_sample
from workers.core.metrics import log_loss
from workers.core.parallel import spans
from workers.core.training import Trainer
from workers.features.schema import Features, Schema
from workers.features.training_set import TrainingSet

MIN_BATCH = 32
MAX_BATCH = 512
MIN_BATCHES_PER_EPOCH = 20
INFERENCE_BATCH = 2048
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
EMA_DECAY = 0.97
MAX_EPOCHS = 4
MIN_STEPS = 600
MAX_STEPS = 20_000
CHECKS_PER_EPOCH = 4
MIN_STEPS_PER_CHECK = 40
MAX_STEPS_PER_CHECK = 500
PATIENCE = 2
# With fewer training rows the validation loss is noisier, so training waits one check longer.
SMALL_LOG = 20_000
# The training loss that is reported is measured on this many rows.
REPORTED_ROWS = 4000
# The rest of the progress bar is left for the last pass, over the later rows.
PROGRESS_AT_MAX_STEPS = 0.85


class NetworkModel:
    """One of the networks, behind the interface that every click model has."""

    def __init__(self, name: str, schema: Schema, folder: Path | None = None) -> None:
        torch.manual_seed(0)
        self.name = name
        self.device = best_device()
        module = importlib.import_module(f"workers.clicks.{name}")
        self.network: torch.nn.Module = module.Model(schema).to(self.device).eval()
        if folder:
            self.network.load_state_dict(load_file(folder / f"{name}.safetensors"))

    @torch.inference_mode()
    def logits(self, features: Features) -> Array:
        batches = (Batch.of(features[span], self.device) for span in spans(len(features), INFERENCE_BATCH))
        return torch.cat([self.network(batch) for batch in batches]).cpu().numpy()

    def fit(self, out: Path, data: TrainingSet, kept: Array, training: Training, source: Path) -> Array:
        """Train and save to `out`. `source` is the folder of `data`, for any other training processes to read."""
        with start_group(self.name, source, training) as group:
            held_out = self.fit_in_group(group, data, kept, training)
        save_file(self.network.state_dict(), out / f"{self.name}.safetensors")
        return held_out

    def fit_in_group(self, group: ProcessGroup, data: TrainingSet, kept: Array, training: Training) -> Array:
        """Train with early stopping, score the test rows, and then train once on the validation and test rows too.

        `kept` marks the rows left after sampling negatives. Returns the test rows' logits from before that last pass.
        """
        rows = np.flatnonzero(kept)
        # Rows are in order of time. Validation rows begin at `data.tune`, and test rows at `data.test`.
        train_rows = rows[rows < data.tune]
        later_rows = rows[rows >= data.tune]
        validation_rows = even_sample(later_rows[later_rows < data.test])
        batch_size = int(np.clip(len(train_rows) // MIN_BATCHES_PER_EPOCH, MIN_BATCH, MAX_BATCH))
        max_steps = int(np.clip(MAX_EPOCHS * len(train_rows) // batch_size, MIN_STEPS, MAX_STEPS))
        steps_per_epoch = len(train_rows) // batch_size
        steps_per_check = int(np.clip(steps_per_epoch // CHECKS_PER_EPOCH, MIN_STEPS_PER_CHECK, MAX_STEPS_PER_CHECK))

        adapt_layers(self.network, data.features.dense[even_sample(train_rows)])
        learner = self.network.train()
        distributed_learner = group.wrap(learner)
        trainer = Trainer(learner, make_optimizers(learner, batch_size, LEARNING_RATE, WEIGHT_DECAY), EMA_DECAY)
        # From here on, scoring and saving use the moving average of the learner's weights.
        self.network = trainer.averaged

        def batch_loss(batch: Array) -> torch.Tensor:
            shard = group.shard(batch)
            labels = torch.tensor(data.labels[shard], device=self.device)
            return distributed_learner(Batch.of(data.features[shard], self.device), labels, training.triangle)

        def validate(steps: int) -> float:
            loss = group.broadcast(self._click_loss(data, validation_rows))
            progress.report(
                {"training": self._click_loss(data, even_sample(train_rows, REPORTED_ROWS)), "held_out": loss}
            )
            progress.report(PROGRESS_AT_MAX_STEPS * steps / max_steps)
            return loss

        rng = np.random.default_rng(0)
        batches = _endless_batches(train_rows, batch_size, rng)
        trainer.fit(
            lambda: batch_loss(next(batches)),
            validate,
            steps_per_check=steps_per_check,
            max_checks=max_steps // steps_per_check,
            patience=PATIENCE + 1 if len(train_rows) < SMALL_LOG else PATIENCE,
        )
        held_out = self.logits(data.held_out())
        for batch in islice(_endless_batches(later_rows, batch_size, rng), len(later_rows) // batch_size):
            trainer.step(batch_loss(batch))
        return held_out

    def _click_loss(self, data: TrainingSet, rows: Array) -> float:
        return log_loss(data.labels[rows, 0], self.logits(data.features[rows])[:, 0])


def _endless_batches(rows: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Batches of these rows, shuffled anew for each epoch. Each is sorted, to read the mapped arrays in order."""
    last_start = max(0, len(rows) - size)
    while True:
        shuffled = rng.permutation(rows)
        for start in range(0, last_start + 1, size):
            yield np.sort(shuffled[start : start + size])
