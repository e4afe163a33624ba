"""The stage that runs one model twice: without the last period, to be judged on it, and then with it."""

import importlib
from pathlib import Path

import numpy as np

from workers import progress
from workers.intent.examples import Examples
from workers.manifest import Summary

# These users' rows only say when to stop. Whole users, since one user's cut-offs overlap.
EVERY_NTH = 6


def train_model(out: Path, source: Path, model: str) -> Summary:
    examples, module = Examples.load(source), importlib.import_module(f"workers.intent.{model}")
    watched = examples.user % EVERY_NTH == 0
    for name, back in {"held_out": examples.days, "final": 0}.items():
        past = examples.back >= back + examples.days
        rows = (np.flatnonzero(chosen) for chosen in (past & ~watched, past & watched, examples.back == back))
        np.save(out / f"{name}.npy", module.fit_and_predict(examples, *rows))
        progress.report(0.5 if back else 1)
    return {}
