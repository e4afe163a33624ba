"""A trained ranker: one or more models, and how their logits become probabilities."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from workers.clicks import NEWCOMERS, Training
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.core.matrices import Array
from workers.core.metrics import sigmoid
from workers.features.schema import Features, Schema
from workers.features.training_set import TrainingSet


class Model(Protocol):
    def fit(self, out: Path, data: TrainingSet, kept: Array, training: Training, source: Path) -> Array:
        """Learn the `kept` rows and save. Returns the logits of `data.held_out()`, from before it learnt those."""

    def logits(self, features: Features) -> Array:
        """(rows, tasks), or (rows, 1) where it knows only clicks."""


def open_model(name: str, schema: Schema, folder: Path | None = None) -> Model:
    """Untrained, or as saved in the folder."""
    if name == "gbdt":
        from workers.clicks.gbdt import Model

        return Model(schema, folder)
    if name == NEWCOMERS:
        from workers.clicks import newcomers

        return newcomers.Model(schema, folder)
    from workers.clicks.fitting import Fitted

    return Fitted(name, schema, folder)


def blended(logits: Mapping[str, Array], weights: Mapping[str, float], offsets: list[float]) -> Array:
    """(rows, tasks). The other tasks come from the model that knows them."""
    combined = logits[max(logits, key=lambda name: (logits[name].shape[1], weights[name]))].copy()
    combined[:, 0] = sum(weights[name] * found[:, 0] for name, found in logits.items())
    return combined + np.array(offsets, np.float32)


def for_newcomers(clicks: Array, theirs: Array, is_newcomer: Array, weight: float) -> Array:
    """The logits of a click, with that weight on the newcomers' model for the rows of newcomers."""
    return np.where(is_newcomer, (1 - weight) * clicks + weight * theirs, clicks)


class Ranker:
    def __init__(self, folder: Path) -> None:
        self.schema = Schema.load(folder)
        self.summary = read_manifest(folder)
        self.models = {name: open_model(name, self.schema, folder) for name in self.summary["weights"]}
        self.newcomers = open_model(NEWCOMERS, self.schema, folder) if "for_newcomers" in self.summary else None

    def scores(self, features: Features, mix: Mapping[str, float] | None = None) -> Array:
        """The chance of a click, or the tasks' chances summed with these weights."""
        tasks = self.summary["tasks"]
        mix = mix or {"click": 1.0}
        if unknown := sorted(mix.keys() - set(tasks)):
            raise BadInput(f"This ranker does not predict “{unknown[0][:40]}”. It knows: {', '.join(tasks)}.")
        logits = {name: model.logits(features) for name, model in self.models.items()}
        combined = blended(logits, self.summary["weights"], self.summary["offsets"])
        if self.newcomers and features.is_newcomer.any():
            fitted = self.summary["for_newcomers"]
            theirs = self.newcomers.logits(features)[:, 0] + fitted["offset"]
            combined[:, 0] = for_newcomers(combined[:, 0], theirs, features.is_newcomer, fitted["weight"])
        return sigmoid(combined) @ np.array([mix.get(task, 0.0) for task in tasks])
