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
        users = members.shape[0] + others.shape[0]
        idf = np.log((1 + users) / (1 + holders(members) + holders(others)))
        # Squared, since both the centroid and the user who is scored would be weighted by it.
        item_weights = np.square(idf)
        per_member = item_weights / max(1, members.shape[0])
        members_mean = per_member * members.sum(axis=0)
        others_mean = item_weights * others.sum(axis=0) / max(1, others.shape[0])
        coefficients = (members_mean - OTHERS_SHARE * others_mean).astype(np.float32)
        others_scores = others @ coefficients if others.shape[0] else np.zeros(1)
        return cls(
            coefficients, per_member, centre=float(others_scores.mean()), spread=float(others_scores.std()) or 1.0
        )

    def of(self, tastes: Sparse, is_member: Array | None = None) -> Array:
        """Score these users. Those whom `is_member` marks were fitted on, and get a leave-one-out score."""
        scores = product(tastes, self.coefficients)
        if is_member is not None:
            scores = scores - is_member * (tastes.power(2) @ self.per_member)
        return np.arcsinh((scores - self.centre) / self.spread).astype(np.float32)
