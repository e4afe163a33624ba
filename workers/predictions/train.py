"""The stage that runs one model twice: without the last period, to be judged on it, and then with it."""

import importlib
from pathlib import Path

import numpy as np

from workers.core import progress
from workers.core.stages import NoResult
from workers.predictions.examples import Examples
from workers.predictions.stages import TRAIN_PREDICTION_MODEL, PredictionModelInput

# These users' rows only say when to stop. Whole users, since one user's cut-offs overlap.
EVERY_NTH = 6


@TRAIN_PREDICTION_MODEL.implement
def train_model(out: Path, given: PredictionModelInput) -> NoResult:
    examples = Examples.load(given.examples)
    module = importlib.import_module(f"workers.predictions.{given.model}")
    watched = examples.user % EVERY_NTH == 0
    for name, back in {"held_out": examples.days, "final": 0}.items():
        past = examples.back >= back + examples.days
        rows = (np.flatnonzero(chosen) for chosen in (past & ~watched, past & watched, examples.back == back))
        np.save(out / f"{name}.npy", module.fit_and_predict(examples, *rows))
        progress.report(0.5 if back else 1)
    return {}
