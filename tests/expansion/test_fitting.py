"""The numerical routines of an expansion, with the settings that it runs them with."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score

from workers.core.matrices import unit_rows
from workers.core.stacking import fit_blend, ranking_weights
from workers.expansion.examples import FOLDS, SeedExamples
from workers.expansion.report.groups import mean_silhouette
from workers.expansion.scorers import INVERSE_L2, logistic


@pytest.mark.parametrize("as_features", [np.asarray, sp.csr_array])
def test_every_fold_of_the_logistic_scorer_converges_to_scikit_learns_fit(as_features):
    rng = np.random.default_rng(0)
    rows = np.arange(1200)
    is_seed = rows < 200
    shift = rng.normal(0, 0.3, 60)
    features = unit_rows(rng.normal(size=(1200, 60)) + is_seed[:, None] * shift)
    examples = SeedExamples(rows, is_seed, ~is_seed, weight=np.ones(1200), fold=rows % FOLDS)

    coefficients = logistic(as_features(features), examples).coefficients

    assert coefficients.dtype == np.float32
    for fold in range(FOLDS):
        exact = LogisticRegression(C=INVERSE_L2, tol=1e-8)
        exact.fit(features.astype(float), is_seed, sample_weight=examples.training[:, fold] / 2)
        assert coefficients[:, fold] == pytest.approx(exact.coef_[0], abs=0.01)


def test_a_blend_recovers_the_true_weights_and_gives_a_misleading_model_none():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    labels = rng.random(20_000) < expit(logits @ [0.9, 0.3, -0.5] - 1)
    weights = fit_blend(logits, labels, np.full(20_000, 1 / 20_000), np.full(3, 1 / 3), l2=0, fit_scale=False)
    assert weights[:2] == pytest.approx([0.9, 0.3], abs=0.08)
    assert weights[2] == 0


def test_ranking_weights_leave_the_prior_only_as_far_as_the_evidence_goes():
    def weight_of_the_useful_scorer(positives):
        is_positive = np.arange(positives + 2000) < positives
        scores = np.random.default_rng(0).normal(size=(len(is_positive), 2))
        scores[is_positive, 0] += 1
        row_weights = np.where(is_positive, 1 / positives, 1 / 2000)
        return ranking_weights(scores, is_positive, row_weights, np.array([0.5, 0.5]))[0]

    assert 0.5 < weight_of_the_useful_scorer(10) < 0.7
    assert weight_of_the_useful_scorer(2000) > 0.9


def test_the_silhouette_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=90)
    vectors = unit_rows(rng.normal(size=(90, 8)) + 2 * np.eye(8)[labels])
    expected = silhouette_score(vectors, labels, metric="cosine")
    assert mean_silhouette(1 - vectors @ vectors.T, labels) == pytest.approx(expected, abs=1e-5)
