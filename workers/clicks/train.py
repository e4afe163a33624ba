"""The stages that train one model, and that make a ranker of one or several."""

import shutil
import time
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from workers.clicks import NEWCOMERS, Training
from workers.clicks.blending import newcomers_weight
from workers.clicks.ranker import Model, blended, for_newcomers, open_model
from workers.clicks.stages import (
    MAKE_RANKER,
    TRAIN_CLICK_MODEL,
    ClickModelInput,
    ClickModelResult,
    NewcomersBlend,
    RankerInput,
    RankerResult,
)
from workers.core import progress
from workers.core.errors import BadInput
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array
from workers.core.metrics import auc, click_metrics, sigmoid
from workers.core.stacking import blend_weights
from workers.features.featurise import ITEM_VECTORS, USER_VECTORS
from workers.features.schema import SCHEMA, Features
from workers.features.tallies import logit, smoothed
from workers.features.training_set import MIN_CLICKS, TrainingSet

# A model's latency is the median of so many requests, each with so many candidates.
TIMED_REQUESTS = 30
CANDIDATES = 120


def kept_rows(data: TrainingSet, training: Training) -> Array:
    """For each row, whether it is kept once negatives have been sampled."""
    if training.negatives == "random":
        is_drawn = np.random.default_rng(0).random(len(data.labels)) < training.negative_share
        return data.labels.any(axis=1) | is_drawn
    if training.negatives == "seen":
        return np.array(data.seen)
    return np.ones(len(data.labels), bool)


@TRAIN_CLICK_MODEL.implement
def train_model(out: Path, given: ClickModelInput) -> ClickModelResult:
    data = TrainingSet.load(given.training_set)
    training = given.training
    if training.negatives == "seen" and not read_manifest(given.training_set)["has_positions"]:
        raise BadInput("Keeping only negatives above a last click needs request_id and position in the impressions.")
    model = open_model(given.model, data.schema)
    with progress.recording() as curve:
        held_out = model.fit(out, data, kept_rows(data, training), training, given.training_set)
    np.save(out / "held_out.npy", held_out)
    return {"curve": curve, "milliseconds": _milliseconds_per_request(model, data.features)}


def _milliseconds_per_request(model: Model, features: Features) -> float:
    candidates = features[np.arange(CANDIDATES) % len(features)]
    user = features[-1:]
    request = Features(candidates.codes, candidates.dense, user.sequences, user.ages, user.sessions)
    seconds = []
    for _ in range(TIMED_REQUESTS):
        started = time.perf_counter()
        model.logits(request)
        seconds.append(time.perf_counter() - started)
    return 1000 * float(np.median(seconds))


@MAKE_RANKER.implement
def make_ranker(out: Path, given: RankerInput) -> RankerResult:
    """Blend the models on the validation rows, and measure the blend on the test rows."""
    data = TrainingSet.load(given.training_set)
    # Each holds the validation rows, the test rows, and the test rows again with frozen features.
    logits = {name: np.load(folder / "held_out.npy") for name, folder in given.models.items()}
    newcomer_logits = logits.pop(NEWCOMERS, None)
    weights, offsets = _fit_blend(logits, data.labels[data.tune : data.test], given.sampled)
    combined = blended({name: logits[name] for name in weights}, weights, offsets)
    newcomers_blend = None
    if newcomer_logits is not None:
        combined[:, 0], newcomers_blend = _blend_newcomers(data, combined[:, 0], newcomer_logits[:, 0], given.sampled)
    _copy_files(out, given, used=[*weights, NEWCOMERS] if newcomers_blend else list(weights))

    test, frozen = np.split(combined[data.test - data.tune :], 2)
    labels = data.labels[data.test :]
    clicks = labels[:, 0]
    users = data.users[data.test :]
    tasks = data.schema.tasks[: combined.shape[1]]
    members = {name: read_manifest(folder) for name, folder in given.models.items()}
    popularity = _popularity(np.load(given.training_set / "items.npy"), data.labels[:, 0], data.test)
    result: RankerResult = {
        **click_metrics(clicks, test[:, 0]),
        "user_auc": auc(clicks, frozen[:, 0], users),
        "groups": _by_group(clicks, frozen[:, 0], popularity, data.frozen.is_newcomer),
        "weights": weights,
        "offsets": offsets,
        "tasks": tasks,
        "task_auc": {tasks[task]: auc(labels[:, task], test[:, task]) for task in range(1, len(tasks))},
        "milliseconds": sum(members[name]["milliseconds"] for name in weights),
        "curves": {name: member["curve"] for name, member in members.items()},
        "popularity": {**click_metrics(clicks, popularity), "user_auc": auc(clicks, popularity, users)},
        "data": {
            **read_manifest(given.training_set),
            "fields": list(data.schema.vocabularies),
            "dense": len(data.schema.dense),
        },
    }
    if newcomers_blend:
        result["for_newcomers"] = newcomers_blend
    return result


def _fit_blend(logits: dict[str, Array], labels: Array, sampled: bool) -> tuple[dict[str, float], list[float]]:
    """Each model's weight and each task's offset. `labels` are those of the validation rows, which come first."""
    validation = {name: of_model[: len(labels)] for name, of_model in logits.items()}
    weights = blend_weights({name: of_model[:, 0] for name, of_model in validation.items()}, labels[:, 0], sampled)
    # A model that knows the other outcomes stays for those, whatever it adds to clicks.
    last = list(logits)[-1]
    knows_only_clicks = all(logits[name].shape[1] == 1 for name in weights)
    if knows_only_clicks and logits[last].shape[1] > 1:
        weights[last] = 0.0
    raw = blended({name: validation[name] for name in weights}, weights, offsets=[0.0])
    if not sampled:
        return weights, [0.0] * raw.shape[1]
    # Sampling makes every outcome look commoner than it is. The later rows were not sampled, so they say by how much.
    return weights, [_offset(raw[:, task], labels[:, task]) for task in range(raw.shape[1])]


def _copy_files(out: Path, given: RankerInput, used: list[str]) -> None:
    """Gather what serving needs: the schema, the vectors, and the models that are used."""
    paths = [given.training_set / name for name in (SCHEMA, ITEM_VECTORS, USER_VECTORS)]
    for name in used:
        paths += given.models[name].glob(f"{name}.*")
    for path in paths:
        if path.exists():
            shutil.copyfile(path, out / path.name)


def _blend_newcomers(
    data: TrainingSet, logits: Array, newcomer_logits: Array, sampled: bool
) -> tuple[Array, NewcomersBlend]:
    """The click logits with the newcomers' model blended in, and that blend. It is fitted on newcomers' rows alone."""
    outcomes = data.labels[data.tune : data.test, 0]
    is_newcomer = np.concatenate([data.features[data.tune :].is_newcomer, data.frozen.is_newcomer])
    offset = _offset(newcomer_logits[: len(outcomes)], outcomes) if sampled else 0.0
    calibrated = newcomer_logits + offset
    rows = np.flatnonzero(is_newcomer[: len(outcomes)])
    weight = newcomers_weight(logits[rows], calibrated[rows], outcomes[rows])
    return for_newcomers(logits, calibrated, is_newcomer, weight), {"weight": weight, "offset": offset}


def _by_group(clicks: Array, logits: Array, popularity: Array, is_newcomer: Array) -> Summary:
    """Metrics for newcomers and for returning users. Whoever was new at the period's start stays new throughout."""
    groups: Summary = {}
    for name, rows in {"newcomers": is_newcomer, "returning": ~is_newcomer}.items():
        groups[name] = {"share": float(rows.mean()), "rows": int(rows.sum())}
        if MIN_CLICKS <= clicks[rows].sum() <= rows.sum() - MIN_CLICKS:
            metrics = click_metrics(clicks[rows], logits[rows])
            groups[name] |= {
                "auc": metrics["auc"],
                "log_loss": metrics["log_loss"],
                "calibration": metrics["calibration"],
                "popularity_auc": auc(clicks[rows], popularity[rows]),
            }
    return groups


def _offset(logits: Array, labels: Array) -> float:
    """What to add to the logits so that their mean probability is the labels' rate."""
    rate = (labels.sum() + 0.5) / (len(labels) + 1)
    return float(brentq(lambda offset: sigmoid(logits + offset).mean() - rate, -60, 60))


def _popularity(items: Array, clicks: Array, test: int) -> Array:
    """The baseline: for the rows from `test` on, the logit of each item's click rate before them."""
    item_count = items.max() + 1
    shown = np.bincount(items[:test], minlength=item_count)
    clicked = np.bincount(items[:test], weights=clicks[:test], minlength=item_count)
    rates = smoothed(np.column_stack([shown, clicked]), prior=clicks[:test].mean(), weight=10)
    return logit(rates)[items[test:]]
