"""Likeness to the seed of one date, by the items that its members and everyone else had liked by then."""

from dataclasses import dataclass

import numpy as np

from workers.core.matrices import Array, Sparse, holders, product

# What is popular with all is still some sign of a good customer, so the others' mean is only partly taken away.
OTHERS_SHARE = 0.5


@dataclass(frozen=True)
class Likeness:
    """A centroid in which rare items count for more. Scores are in standard deviations of the others."""

    coefficients: Array
    # What each item of one member adds to the coefficients.
    per_member: Array
    centre: float
    spread: float

    @classmethod
    def fit(cls, members: Sparse, others: Sparse) -> "Likeness":
        rarity = np.square(np.log((1 + members.shape[0] + others.shape[0]) / (1 + holders(members) + holders(others))))
        per_member = rarity / max(1, members.shape[0])
        from_others = rarity * others.sum(axis=0) / max(1, others.shape[0])
        coefficients = (per_member * members.sum(axis=0) - OTHERS_SHARE * from_others).astype(np.float32)
        usual = others @ coefficients if others.shape[0] else np.zeros(1)
        return cls(coefficients, per_member, float(usual.mean()), float(usual.std()) or 1.0)

    def of(self, tastes: Sparse, is_member: Array | None = None) -> Array:
        """A member that it was fitted on is left out of their own score."""
        scores = product(tastes, self.coefficients)
        if is_member is not None:
            scores = scores - is_member * (tastes.power(2) @ self.per_member)
        return np.arcsinh((scores - self.centre) / self.spread).astype(np.float32)
