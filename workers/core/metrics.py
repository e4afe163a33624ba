"""How good a set of predicted clicks is."""

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def log_loss(labels: Array, logits: Array) -> float:
    return float(np.logaddexp(0, np.where(labels > 0, -logits, logits)).mean())


def auc(labels: Array, scores: Array, groups: Array | int = 0) -> float | None:
    """Within each group that has both outcomes, weighted by the groups' rows."""
    rows = pl.DataFrame({"hit": labels > 0, "score": scores}).with_columns(group=groups)
    hits = pl.col("hit").sum().cast(pl.Float64)
    ranks = pl.col("score").rank().cast(pl.Float64).filter("hit").sum()
    each = rows.group_by("group").agg(pl.len(), auc=(ranks - hits * (hits + 1) / 2) / (hits * (pl.len() - hits)))
    each = each.filter(pl.col("auc").is_finite())
    return float(np.average(each["auc"], weights=each["len"])) if each.height else None


def judge(labels: Array, logits: Array) -> Summary:
    chances = sigmoid(logits)
    tenths = np.array_split(np.argsort(chances, kind="stable"), 10)
    return {
        "auc": auc(labels, logits),
        "log_loss": log_loss(labels, logits),
        "calibration": float(chances.mean() / labels.mean()),
        "tenths": [[float(chances[rows].mean()), float(labels[rows].mean())] for rows in tenths],
    }
