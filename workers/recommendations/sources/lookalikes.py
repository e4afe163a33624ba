"""What the users nearest in the build's vectors have liked."""

from pathlib import Path

import numpy as np

from workers.core.array_files import load_array
from workers.core.manifest import Summary
from workers.core.matrices import unit_rows
from workers.recommendations.answers import Answer, Index, spread
from workers.recommendations.ground import Ground, Visitor

NEIGHBOURS = 40
WIDTH = 96


def fit(out: Path, ground: Ground) -> Summary:
    if not ground.build:
        np.save(out / "lookalikes.npy", np.zeros((0, 0), np.int32))
        return {}
    keys = load_array(ground.build, "keys").astype(np.int32)
    vectors = unit_rows(load_array(ground.build, "whitened")[:, :WIDTH])
    index = Index(vectors * np.isin(keys, ground.liked.user)[:, None], share=0.01)
    found = np.where(vectors.any(axis=1, keepdims=True), np.append(keys, -1)[index.search(vectors, NEIGHBOURS + 1)], -1)
    by_key = np.full((keys[-1] + 1, NEIGHBOURS + 1), -1, np.int32)
    by_key[keys] = found
    np.save(out / "lookalikes.npy", by_key)
    return {"lookalikes": index.recall()}


class Sources:
    def __init__(self, folder: Path, ground: Ground) -> None:
        self.nearest = load_array(folder, "lookalikes")
        self.likes = ground.likes
        self.weights = 1 / np.sqrt(5 + np.diff(self.likes.indptr))

    def ask(self, visitor: Visitor) -> dict[str, Answer]:
        others = self.nearest[visitor.key] if 0 <= visitor.key < len(self.nearest) else np.zeros(0, int)
        others = others[(others >= 0) & (others != visitor.key) & (others < len(self.weights))]
        return {"lookalikes": spread(self.likes, others, self.weights[others])}
