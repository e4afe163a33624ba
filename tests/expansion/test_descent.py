import numpy as np
import pytest
from scipy.optimize import minimize

from workers.core.array_files import widened
from workers.core.descent import descend, sigmoid, softplus


@pytest.mark.parametrize("lowest", [None, np.zeros(12)])
@pytest.mark.parametrize("random_state", range(4))
def test_descent_ends_where_scipy_does(random_state, lowest):
    rng = np.random.default_rng(random_state)
    rows = rng.normal(size=(300, 12)) + rng.normal(0.5, 2, size=(300, 1))

    def loss(weights):
        return softplus(-rows @ weights).sum() + weights @ weights / 2, weights - sigmoid(-rows @ weights) @ rows

    best = minimize(loss, np.ones(12), jac=True, bounds=[(None if lowest is None else 0, None)] * 12)
    assert descend(loss, np.ones(12), 100, lowest) == pytest.approx(best.x, abs=2e-3)


def test_every_finite_half_widens_to_itself():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert (widened(halves) == halves.astype(np.float32)).all()
