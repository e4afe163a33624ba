"""Gradient-boosted trees. They are shallow, since many cut-offs of one user are little more than one example."""

import numpy as np
import xgboost

from workers.core.matrices import Array
from workers.core.parallel import spans
from workers.core.trees import tree_device
from workers.predictions.examples import Examples

PARAMETERS = {
    **{"objective": "binary:logistic", "max_depth": 3, "eta": 0.05, "min_child_weight": 30},
    **{"subsample": 0.6, "colsample_bytree": 0.3, "max_bin": 64},
}


def fit_and_predict(examples: Examples, learnt: Array, watched: Array, asked: Array) -> Array:
    types = ["q"] * examples.dense.shape[1] + ["c"] * examples.codes.shape[1]

    def matrix(rows: Array) -> xgboost.DMatrix:
        columns = np.hstack([examples.dense[rows], examples.codes[rows]], dtype=np.float32, casting="unsafe")
        return xgboost.DMatrix(columns, examples.acted[rows], feature_types=types, enable_categorical=True)

    parameters = {**PARAMETERS, "device": tree_device()}
    stopping = {"early_stopping_rounds": 25, "verbose_eval": False}
    trial = xgboost.train(parameters, matrix(learnt), 500, evals=[(matrix(watched), "watched")], **stopping)
    trees = xgboost.train(parameters, matrix(np.union1d(learnt, watched)), max(20, trial.best_iteration + 1))
    return np.concatenate(
        [trees.predict(matrix(asked[span]), output_margin=True) for span in spans(len(asked), 200_000)]
    )
