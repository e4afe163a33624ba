"""Train, save and run any of the networks."""

import copy
import importlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from workers.clicks import Training
from workers.clicks.distributed import Team, helped
from workers.clicks.layers import Batch
from workers.clicks.network import Network
from workers.clicks.wide import optimisers
from workers.core import progress
from workers.core.devices import best_device
from workers.core.matrices import Array, spaced
from workers.core.metrics import log_loss
from workers.core.parallel import spans
from workers.features.schema import Features, Schema
from workers.features.training_set import TrainingSet

BATCH = 512
RATE = 3e-3
DECAY = 0.05
MAX_EPOCHS = 4
MIN_STEPS = 600
MAX_STEPS = 20_000
CHECKS_PER_EPOCH = 4
PATIENCE = 2
# The weights that are kept are a moving average of those that train, which takes the noise out of the last steps.
AVERAGING = 0.97


class Fitted:
    def __init__(self, name: str, schema: Schema, folder: Path | None = None) -> None:
        torch.manual_seed(0)
        self.name = name
        self.device = best_device()
        self.network: Network = importlib.import_module(f"workers.clicks.{name}").Model(schema).to(self.device).eval()
        if folder:
            self.network.load_state_dict(load_file(folder / f"{name}.safetensors"))

    @torch.inference_mode()
    def logits(self, features: Features) -> Array:
        batches = (Batch.of(features[span], self.device) for span in spans(len(features), 2048))
        return torch.cat([self.network(batch) for batch in batches]).cpu().numpy()

    def fit(self, out: Path, data: TrainingSet, kept: Array, training: Training, source: Path) -> Array:
        with helped(self.name, source, training) as team:
            held_out = self.fit_among(team, data, kept, training)
        save_file(self.network.state_dict(), out / f"{self.name}.safetensors")
        return held_out

    def fit_among(self, team: Team, data: TrainingSet, kept: Array, training: Training) -> Array:
        rows = np.flatnonzero(kept)
        rng = np.random.default_rng(0)
        early = rows[rows < data.tune]
        tune = spaced(rows[(rows >= data.tune) & (rows < data.test)])
        self.network.look_at(data.features.dense[spaced(early)])
        size = min(BATCH, max(32, len(early) // 20))
        learner = copy.deepcopy(self.network).train()
        shared = team.share(learner)
        steppers = optimisers(learner, size, RATE, DECAY)
        average = AveragedModel(learner, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING))
        self.network = average.module.eval()  # type: ignore[assignment]

        def learn(batches: Iterator[Array]) -> None:
            for batch in map(team.own_part, batches):
                labels = torch.tensor(data.labels[batch], device=self.device)
                learner.zero_grad()
                shared(Batch.of(data.features[batch], self.device), labels, training.triangle).backward()
                for stepper in steppers:
                    stepper.step()
                average.update_parameters(learner)

        def loss_on(rows: Array) -> float:
            return log_loss(data.labels[rows, 0], self.logits(data.features[rows])[:, 0])

        steps = int(np.clip(MAX_EPOCHS * len(early) // size, MIN_STEPS, MAX_STEPS))
        between = int(np.clip(len(early) // size // CHECKS_PER_EPOCH, 40, 500))
        batches = _batches(early, size, rng)
        best = np.inf
        stale = 0
        weights = self.network.state_dict()
        for check in range(steps // between):
            learn(islice(batches, between))
            loss = team.agreed(loss_on(tune))
            progress.report({"training": loss_on(spaced(early, 4000)), "held_out": loss})
            progress.report(0.85 * (check + 1) * between / steps)
            if loss < best - 1e-4:
                best = loss
                stale = 0
                weights = copy.deepcopy(self.network.state_dict())
            elif (stale := stale + 1) >= PATIENCE + (len(early) < 20_000):
                break
        for network in (self.network, learner):
            network.load_state_dict(weights)
        held_out = self.logits(data.held_out())
        later = rows[rows >= data.tune]
        learn(islice(_batches(later, size, rng), len(later) // size))
        return held_out


def _batches(rows: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    while True:
        shuffled = rng.permutation(rows)
        yield from (np.sort(shuffled[start : start + size]) for start in range(0, max(1, len(rows) - size + 1), size))
