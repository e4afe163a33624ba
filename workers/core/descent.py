"""L-BFGS (Liu and Nocedal 1989), with lower bounds by projection.

scipy's takes longer to import than a cosine expansion takes to score a million users, and works in double precision.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from workers.core.matrices import Array

MEMORY = 8


def sigmoid(margins: Array) -> Array:
    return (1 + np.tanh(margins / 2)) / 2


def softplus(margins: Array) -> Array:
    return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))


def descend(
    loss: Callable[[Array], tuple[float, Array]], start: Array, steps: int, lowest: Array | None = None
) -> Array:
    """`loss` gives the value and the gradient."""
    place = start
    (value, slope) = loss(start)
    past: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)
    for _ in range(steps):
        free = True if lowest is None else (place > lowest) | (slope < 0)
        direction = _direction(
            slope * free, [(s * free, y * free) for s, y in past] if lowest is not None else list(past)
        )
        for halving in range(12):
            tried = place + direction * 0.5**halving
            tried = tried if lowest is None else np.maximum(tried, lowest)
            new_value, new_slope = loss(tried)
            if new_value <= value + 1e-4 * min(0, float(slope @ (tried - place))):
                break
        else:
            break
        past.append((tried - place, new_slope - slope))
        place = tried
        slope = new_slope
        gain = value - new_value
        value = new_value
        if gain <= 1e-8 * abs(value):
            break
    return place


def _direction(slope: Array, past: list[tuple[Array, Array]]) -> Array:
    usable = [(step, change, curve) for step, change in past if (curve := step @ change) > 1e-12]
    if not usable:
        return -slope / max(float(np.linalg.norm(slope)), 1e-12)
    direction = -slope
    shares = []
    for step, change, curve in reversed(usable):
        shares.append(step @ direction / curve)
        direction -= shares[-1] * change
    direction *= usable[-1][2] / (usable[-1][1] @ usable[-1][1])
    for step, change, curve in usable:
        direction += (shares.pop() - change @ direction / curve) * step
    return direction
