"""The stages that train one model, and that make a ranker of one or several."""

import shutil
import time
from pathlib import Path
from typing import cast

import numpy as np
from scipy.optimize import brentq

from workers.clicks import NEWCOMERS, Training
from workers.clicks.blending import blend_weights, newcomers_weight
from workers.clicks.ranker import blended, for_newcomers, open_model
from workers.clicks.stages import (
    MAKE_RANKER,
    TRAIN_CLICK_MODEL,
    ClickModelInput,
    ClickModelResult,
    RankerInput,
    RankerResult,
)
from workers.core import progress
from workers.core.errors import BadInput
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array
from workers.core.metrics import auc, judge, sigmoid
from workers.features.featurise import ITEM_VECTORS, USER_VECTORS
from workers.features.schema import SCHEMA, Features
from workers.features.tallies import logit, smoothed
from workers.features.training_set import MIN_CLICKS, TrainingSet

CANDIDATES = 120


def kept_rows(data: TrainingSet, training: Training) -> Array:
    if training.negatives == "random":
        return data.labels.any(axis=1) | (np.random.default_rng(0).random(len(data.labels)) < training.negative_share)
    return np.array(data.seen) if training.negatives == "seen" else np.ones(len(data.labels), bool)


@TRAIN_CLICK_MODEL.implement
def train_model(out: Path, given: ClickModelInput) -> ClickModelResult:
    data = TrainingSet.load(given.training_set)
    chosen = given.training
    if chosen.negatives == "seen" and not read_manifest(given.training_set)["has_positions"]:
        raise BadInput("Keeping only negatives above a last click needs request_id and position in the impressions.")
    untrained = open_model(given.model, data.schema)
    with progress.recording() as curve:
        np.save(out / "held_out.npy", untrained.fit(out, data, kept_rows(data, chosen), chosen, given.training_set))
    rows = data.features[np.arange(CANDIDATES) % len(data.features)]
    first = data.features[-1:]
    times = []
    request = Features(rows.codes, rows.dense, first.sequences, first.ages, first.sessions)
    for _ in range(30):
        started = time.perf_counter()
        untrained.logits(request)
        times.append(time.perf_counter() - started)
    return {"curve": curve, "milliseconds": 1000 * float(np.median(times))}


@MAKE_RANKER.implement
def make_ranker(out: Path, given: RankerInput) -> RankerResult:
    data = TrainingSet.load(given.training_set)
    split = read_manifest(given.training_set)
    logits = {name: np.load(folder / "held_out.npy") for name, folder in given.models.items()}
    of_newcomers = logits.pop(NEWCOMERS, None)
    labels = data.labels[data.tune :]
    users = data.users[data.test :]
    tune = slice(data.test - data.tune)
    test = slice(data.test - data.tune, len(labels))
    weights = blend_weights({name: found[tune, 0] for name, found in logits.items()}, labels[tune, 0], given.sampled)
    # A model that knows the other outcomes stays for those, whatever it adds to clicks.
    if all(logits[name].shape[1] == 1 for name in weights):
        weights |= {name: 0.0 for name, found in list(logits.items())[-1:] if found.shape[1] > 1}
    kept = {name: logits[name] for name in weights}
    raw = blended(kept, weights, [0.0])
    # Sampling makes every outcome look commoner than it is. The later rows were not sampled, so they say by how much.
    offsets = [_offset(raw[tune, task], labels[tune, task]) if given.sampled else 0.0 for task in range(raw.shape[1])]
    combined = blended(kept, weights, offsets)
    used = list(weights)
    newcomers_model = {}
    if of_newcomers is not None:
        combined[:, 0], fitted = _with_newcomers_model(data, combined[:, 0], of_newcomers[:, 0], given.sampled)
        newcomers_model = {"for_newcomers": fitted}
        used.append(NEWCOMERS)
    final, frozen = np.split(combined[test.start :], 2)
    members = {name: read_manifest(folder) for name, folder in given.models.items()}
    for path in [
        *(given.training_set / name for name in (SCHEMA, ITEM_VECTORS, USER_VECTORS)),
        *(p for n in used for p in given.models[n].glob(f"{n}.*")),
    ]:
        if path.exists():
            shutil.copyfile(path, out / path.name)
    tasks = data.schema.tasks[: raw.shape[1]]
    clicks = labels[test, 0]
    popularity = _popularity(np.load(given.training_set / "items.npy"), data.labels[:, 0], data.test)
    result = {
        **judge(clicks, final[:, 0]),
        "user_auc": auc(clicks, frozen[:, 0], users),
        "groups": _by_group(clicks, frozen[:, 0], popularity, data.frozen.is_newcomer),
        "weights": weights,
        **newcomers_model,
        "offsets": offsets,
        "tasks": tasks,
        "task_auc": {task: auc(labels[test, n], final[:, n]) for n, task in enumerate(tasks) if n},
        "milliseconds": sum(members[name]["milliseconds"] for name in weights),
        "curves": {name: member["curve"] for name, member in members.items()},
        "popularity": {**judge(clicks, popularity), "user_auc": auc(clicks, popularity, users)},
        "data": {**split, "fields": list(data.schema.vocabularies), "dense": len(data.schema.dense)},
    }
    return cast(RankerResult, result)


def _with_newcomers_model(data: TrainingSet, others: Array, theirs: Array, sampled: bool) -> tuple[Array, Summary]:
    """The held-out rows' logits of a click, and how that model was blended in: on the later slice's newcomers alone."""
    outcomes = data.labels[data.tune : data.test, 0]
    is_newcomer = np.concatenate([data.features[data.tune :].is_newcomer, data.frozen.is_newcomer])
    offset = _offset(theirs[: len(outcomes)], outcomes) if sampled else 0.0
    rows = np.flatnonzero(is_newcomer[: len(outcomes)])
    weight = newcomers_weight(others[rows], theirs[rows] + offset, outcomes[rows])
    return for_newcomers(others, theirs + offset, is_newcomer, weight), {"weight": weight, "offset": offset}


def _by_group(clicks: Array, logits: Array, popularity: Array, is_newcomer: Array) -> Summary:
    """Everyone as they were known at the period's start, so that a newcomer stays one for all their impressions."""
    groups: Summary = {}
    for name, rows in {"newcomers": is_newcomer, "returning": ~is_newcomer}.items():
        groups[name] = {"share": float(rows.mean()), "rows": int(rows.sum())}
        if MIN_CLICKS <= clicks[rows].sum() <= rows.sum() - MIN_CLICKS:
            judged = judge(clicks[rows], logits[rows])
            groups[name] |= {figure: judged[figure] for figure in ("auc", "log_loss", "calibration")}
            groups[name]["popularity_auc"] = auc(clicks[rows], popularity[rows])
    return groups


def _offset(logits: Array, labels: Array) -> float:
    rate = (labels.sum() + 0.5) / (len(labels) + 1)
    return float(brentq(lambda offset: sigmoid(logits + offset).mean() - rate, -60, 60))


def _popularity(items: Array, clicks: Array, test: int) -> Array:
    """For the rows from `test` on, the logit of each item's own click rate before them."""
    counts = np.column_stack([np.bincount(items[:test], weights, items.max() + 1) for weights in (None, clicks[:test])])
    return logit(smoothed(counts, clicks[:test].mean(), 10))[items[test:]]
