"""How good a set of predicted clicks is."""

from typing import TypedDict

import numpy as np
import polars as pl

from workers.core.matrices import Array


class ClickMetrics(TypedDict):
    auc: float | None
    log_loss: float
    # Predicted clicks over real ones.
    calibration: float
    # For each decile of the predictions, the predicted and the real click rate.
    tenths: list[list[float]]


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def log_loss(labels: Array, logits: Array) -> float:
    return float(np.logaddexp(0, np.where(labels > 0, -logits, logits)).mean())


def auc(labels: Array, scores: Array, groups: Array | int = 0) -> float | None:
    """The area under the ROC curve. With `groups`, the mean of each group's, weighted by its rows.

    A group with only one outcome has no AUC and is left out. None if that leaves no group.
    """
    rows = pl.DataFrame({"hit": labels > 0, "score": scores}).with_columns(group=groups)
    positives = pl.col("hit").sum().cast(pl.Float64)
    negatives = pl.len() - positives
    rank_sum = pl.col("score").rank().cast(pl.Float64).filter("hit").sum()
    mann_whitney_u = rank_sum - positives * (positives + 1) / 2
    by_group = rows.group_by("group").agg(pl.len(), auc=mann_whitney_u / (positives * negatives))
    by_group = by_group.filter(pl.col("auc").is_finite())
    if by_group.is_empty():
        return None
    return float(np.average(by_group["auc"], weights=by_group["len"]))


def click_metrics(labels: Array, logits: Array) -> ClickMetrics:
    chances = sigmoid(logits)
    deciles = np.array_split(np.argsort(chances, kind="stable"), 10)
    return {
        "auc": auc(labels, logits),
        "log_loss": log_loss(labels, logits),
        "calibration": float(chances.mean() / labels.mean()),
        "tenths": [[float(chances[rows].mean()), float(labels[rows].mean())] for rows in deciles],
    }
