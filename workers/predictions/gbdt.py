"""Gradient-boosted trees. They are shallow, since many cut-offs of one user are little more than one example."""

import numpy as np
import xgboost

from workers.core.matrices import Array
from workers.core.parallel import spans
from workers.core.trees import tree_device
from workers.predictions.examples import PredictionExamples

PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "eta": 0.05,
    "min_child_weight": 30,
    "subsample": 0.6,
    "colsample_bytree": 0.3,
    "max_bin": 64,
}
MIN_ROUNDS = 20
MAX_ROUNDS = 500
PATIENCE = 25
INFERENCE_BATCH = 200_000


def fit_and_predict(
    examples: PredictionExamples, train_rows: Array, validation_rows: Array, predicted_rows: Array
) -> Array:
    """Choose the number of trees by early stopping, refit on both sets, and return the logits of `predicted_rows`."""
    types = ["q"] * examples.dense.shape[1] + ["c"] * examples.codes.shape[1]

    def matrix(rows: Array) -> xgboost.DMatrix:
        columns = np.hstack([examples.dense[rows], examples.codes[rows]], dtype=np.float32, casting="unsafe")
        return xgboost.DMatrix(columns, examples.acted[rows], feature_types=types, enable_categorical=True)

    parameters = {**PARAMETERS, "device": tree_device()}
    trial = xgboost.train(
        parameters,
        matrix(train_rows),
        MAX_ROUNDS,
        evals=[(matrix(validation_rows), "validation")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    rounds = max(MIN_ROUNDS, trial.best_iteration + 1)
    trees = xgboost.train(parameters, matrix(np.union1d(train_rows, validation_rows)), rounds)
    batches = (matrix(predicted_rows[span]) for span in spans(len(predicted_rows), INFERENCE_BATCH))
    return np.concatenate([trees.predict(batch, output_margin=True) for batch in batches])
