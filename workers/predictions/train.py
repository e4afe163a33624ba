"""The stage that runs one model twice: without the last period, to be judged on it, and then with it."""

import importlib
from pathlib import Path

import numpy as np

from workers.core import progress
from workers.core.stages import NoResult
from workers.predictions.examples import PredictionExamples
from workers.predictions.stages import TRAIN_PREDICTION_MODEL, PredictionModelInput

# One user in so many is kept for validation. Whole users, since one user's cut-offs overlap.
VALIDATION_EVERY = 6


@TRAIN_PREDICTION_MODEL.implement
def train_model(out: Path, given: PredictionModelInput) -> NoResult:
    examples = PredictionExamples.load(given.examples)
    module = importlib.import_module(f"workers.predictions.{given.model}")
    is_validation = examples.user % VALIDATION_EVERY == 0
    for name, back in {"held_out": examples.days, "final": 0}.items():
        has_known_outcome = examples.back >= back + examples.days
        logits = module.fit_and_predict(
            examples,
            train_rows=np.flatnonzero(has_known_outcome & ~is_validation),
            validation_rows=np.flatnonzero(has_known_outcome & is_validation),
            predicted_rows=np.flatnonzero(examples.back == back),
        )
        np.save(out / f"{name}.npy", logits)
        progress.report(0.5 if back else 1)
    return {}
