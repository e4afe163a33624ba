"""Guess, with XGBoost, the label that a user lacks, from their profile and their other labels."""

import numpy as np
import scipy.sparse as sp
import xgboost

from workers.core.manifest import Summary
from workers.core.matrices import Array, Sparse, holders, tally

# Each guessable label costs a tree per round, so only the commonest are guessed.
GUESSABLE = 48
CLUES = 96
MAX_EXAMPLES = 12_000
MIN_EXAMPLES = 50
PARAMETERS = {"objective": "multi:softprob", "max_depth": 4, "eta": 0.25, "max_bin": 32, "min_child_weight": 3}
ROUNDS = 25


def complete_labels(known: Sparse, profiles: Array) -> tuple[Sparse, Summary]:
    """Each user's likeliest missing labels with their probabilities, and how good such guesses are.

    Guesses that do no better than naming the commonest label are not used.
    """
    rng = np.random.default_rng(0)
    commonest = np.argsort(-holders(known), kind="stable")[:CLUES]
    clues = known[:, commonest]
    classes = min(GUESSABLE, len(commonest))
    examples = rng.permutation(np.flatnonzero(np.diff(clues[:, :classes].indptr)))[:MAX_EXAMPLES]
    nothing = sp.csr_array(known.shape, dtype=np.float32)
    if classes < 2 or len(examples) < MIN_EXAMPLES:
        return nothing, {}

    held = clues[examples].toarray()
    target = (held[:, :classes] * (1 + rng.random((len(held), classes)))).argmax(axis=1)
    shown = held.copy()
    shown[np.arange(len(held)), target] = 0
    if profiles.shape[1]:
        # Half the examples stand for users who have no label at all.
        shown[rng.random(len(held)) < 0.5] = 0
    features = np.hstack([shown, profiles[examples]])
    cut = len(held) // 5
    booster = xgboost.train({**PARAMETERS, "num_class": classes}, xgboost.DMatrix(features[cut:], target[cut:]), ROUNDS)

    def accuracy(preference: Array) -> float:
        guess = (preference * (1 - shown[:cut, :classes])).argmax(axis=1)
        return float((held - shown)[np.arange(cut), guess].mean())

    scores = {
        "accuracy": accuracy(booster.inplace_predict(features[:cut])),
        "commonest": accuracy(held[cut:, :classes].sum(axis=0)),
    }
    used = scores["accuracy"] > scores["commonest"]
    completed = _guess(booster, clues, profiles, commonest[:classes], known.shape[1]) if used else nothing
    return completed, {"completion": {**scores, "held_out": cut, "used": used}}


def _guess(booster: xgboost.Booster, clues: Sparse, profiles: Array, labels: Array, width: int) -> Sparse:
    chunks = []
    for start in range(0, clues.shape[0], 50_000):
        shown = clues[start : start + 50_000].toarray()
        profile = profiles[start : start + 50_000]
        chance = booster.inplace_predict(np.hstack([shown, profile])) * (1 - shown[:, : len(labels)])
        has_clue = shown.any(axis=1) | ~np.isnan(profile).all(axis=1)
        rows, columns = np.nonzero((chance > 0.05) & has_clue[:, None])
        chunks.append(tally(rows, labels[columns], chance[rows, columns], (len(shown), width)))
    return sp.vstack(chunks, format="csr")
