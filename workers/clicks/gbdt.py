"""Gradient-boosted trees (Chen and Guestrin 2016), on the dense features and the fields with few values."""

from pathlib import Path

import numpy as np
import xgboost

from workers.clicks import Training
from workers.core import progress
from workers.core.matrices import Array
from workers.core.trees import tree_device
from workers.features.schema import Features, Schema
from workers.features.training_set import TrainingSet

PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 5,
    "eta": 0.1,
    "min_child_weight": 20,
    "lambda": 20,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "max_bin": 32,
}
MAX_ROUNDS = 600
PATIENCE = 20
MAX_CATEGORIES = 20


class ProgressCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: dict) -> bool:
        if epoch % 10 == 0:
            progress.report({name: losses["logloss"][-1] for name, losses in evals_log.items()})
            progress.report(0.6 * epoch / MAX_ROUNDS)
        return False


class Model:
    file = "gbdt.ubj"

    def __init__(self, schema: Schema, folder: Path | None = None) -> None:
        self.fields = [place for place, size in enumerate(schema.sizes) if 1 < size <= MAX_CATEGORIES]
        # XGBoost's feature types: "q" is numeric, and "c" categorical.
        self.types = ["q"] * len(schema.dense) + ["c"] * len(self.fields)
        self.booster = xgboost.Booster(model_file=folder / self.file) if folder else None

    def _columns(self, features: Features) -> Array:
        return np.hstack([features.dense, features.codes[:, self.fields]], dtype=np.float32)

    def logits(self, features: Features) -> Array:
        assert self.booster
        return self.booster.inplace_predict(self._columns(features), predict_type="margin")[:, None]

    def fit(self, out: Path, data: TrainingSet, kept: Array, training: Training, source: Path) -> Array:
        columns = self._columns(data.features)
        clicks = data.labels[:, 0]
        rows = np.flatnonzero(kept)

        def matrix(rows: Array, like: xgboost.DMatrix | None = None) -> xgboost.DMatrix:
            settings = {"feature_types": self.types, "enable_categorical": True, "max_bin": PARAMETERS["max_bin"]}
            return xgboost.QuantileDMatrix(columns[rows], clicks[rows], ref=like, **settings)

        parameters = {**PARAMETERS, "device": tree_device()}
        train = matrix(rows[rows < data.tune])
        validation = matrix(rows[(rows >= data.tune) & (rows < data.test)], like=train)
        self.booster = xgboost.train(
            parameters,
            train,
            MAX_ROUNDS,
            evals=[(train, "training"), (validation, "held_out")],
            callbacks=[ProgressCallback(), xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)],
            verbose_eval=False,
        )
        held_out = self.logits(data.held_out())

        # Add a fifth as many trees again on all rows, so that the saved model knows the latest ones too.
        self.booster.set_attr(best_iteration=None, best_score=None)
        extra_rounds = 1 + self.booster.num_boosted_rounds() // 5
        self.booster = xgboost.train(parameters, matrix(rows), extra_rounds, xgb_model=self.booster)
        self.booster.save_model(out / self.file)
        return held_out
