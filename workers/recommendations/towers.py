"""The pre-ranker: a user tower and an item tower, whose item vectors are worked out ahead (Yi et al. 2019).

A weighted sum of the sources' scores is added to their dot product, or it would forget why an item was recalled.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from workers.clicks.layers import mlp
from workers.core.matrices import Array
from workers.features.catalogue import CATEGORY
from workers.recommendations import SOURCES
from workers.recommendations.ground import Visitor
from workers.recommendations.recall import Candidates, Recall

DIM = 24
HISTORY = 30
BATCH = 64
STEPS = 400
KEPT_BACK = 4
# Of a ranker's order, distilling sets the first three against five from the middle and five from the end.
TOP = 3
MIDDLE = 5
END = 5


@dataclass
class Lesson:
    """A visitor's candidates, and the places among them of some that should come first and some that should not."""

    visitor: Visitor
    candidates: Candidates
    places: Array


def from_outcomes(wanted: Array, rng: np.random.Generator) -> Array:
    return np.append(rng.choice(np.flatnonzero(wanted), TOP), rng.choice(np.flatnonzero(~wanted), MIDDLE + END))


def from_ranker(scores: Array, rng: np.random.Generator) -> Array:
    order = np.argsort(-scores, kind="stable")
    _, middle, end = np.array_split(order, 3)
    return np.concatenate([order[:TOP], rng.choice(middle, MIDDLE), rng.choice(end, END)])


def _history(visitor: Visitor) -> Array:
    return np.pad(visitor.items[:HISTORY], (0, max(0, HISTORY - len(visitor.items))))


class Towers(nn.Module):
    def __init__(self, recall: Recall) -> None:
        super().__init__()
        self.about = torch.tensor(recall.about_items) / 3
        self.categories = torch.tensor(recall.ground.catalogue.groups[:, CATEGORY])
        self.ids = nn.Embedding(len(self.about), DIM)
        self.kinds = nn.Embedding(int(self.categories.max()) + 1, DIM)
        for table in (self.ids, self.kinds):
            nn.init.normal_(table.weight, std=0.01)
        self.user, self.item = (
            nn.Sequential(mlp(DIM + self.about.shape[1], 2 * DIM), nn.Linear(2 * DIM, DIM)) for _ in range(2)
        )
        self.sources = nn.Parameter(torch.full((len(SOURCES),), 0.5))
        self.trust = nn.Parameter(torch.ones(()))

    def _described(self, items: Tensor) -> Tensor:
        ids = functional.dropout(self.ids(items), 0.5, self.training)
        return torch.cat([ids + self.kinds(self.categories[items]), self.about[items]], dim=-1)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.item(self._described(items))

    def forward(self, history: Tensor, item_vectors: Tensor, shares: Tensor) -> Tensor:
        """(users, history), (users, items, dim) and (users, items, sources) to (users, items)."""
        filled = (history > 0)[..., None]
        user = self.user((self._described(history) * filled).sum(dim=1) / filled.sum(dim=1).clamp(min=1))
        return self.trust * (item_vectors @ user[..., None])[..., 0] + shares @ self.sources


def fit_towers(out: Path, recall: Recall, lessons: list[Lesson]) -> None:
    """Towers soon know their users by heart, so how far to trust them is learnt from other users."""
    torch.manual_seed(0)
    towers = Towers(recall)
    rest = [weights for name, weights in towers.named_parameters() if name not in ("sources", "trust")]
    learnt = [{"params": rest, "lr": 1e-3}, {"params": [towers.sources], "lr": 2e-2}]
    _learn(towers, [lesson for lesson in lessons if lesson.visitor.key % KEPT_BACK], learnt)
    weighed = [{"params": [towers.sources, towers.trust], "lr": 2e-2}]
    _learn(towers.eval(), [lesson for lesson in lessons if not lesson.visitor.key % KEPT_BACK], weighed)
    save_file(towers.state_dict(), out / "towers.safetensors")


def _learn(towers: Towers, lessons: list[Lesson], groups: list[dict[str, Any]]) -> None:
    if not lessons:
        return
    histories = torch.tensor(np.stack([_history(lesson.visitor) for lesson in lessons]))
    items = torch.tensor(np.stack([lesson.candidates.items[lesson.places] for lesson in lessons]))
    shares = torch.tensor(np.stack([lesson.candidates.features[lesson.places, : len(SOURCES)] for lesson in lessons]))
    stepper = torch.optim.AdamW(groups, fused=True)
    for rows in torch.randint(len(lessons), (STEPS, BATCH)):
        scores = towers(histories[rows], towers.item_vectors(items[rows]), shares[rows])
        towers.zero_grad()
        functional.softplus(scores[:, None, TOP:] - scores[:, :TOP, None]).mean().backward()
        stepper.step()


class PreRanker:
    def __init__(self, folder: Path, recall: Recall) -> None:
        self.towers = Towers(recall).eval().requires_grad_(False)
        self.towers.load_state_dict(load_file(folder / "towers.safetensors"))
        self.item_vectors = self.towers.item_vectors(torch.arange(recall.ground.size)).numpy()

    @torch.inference_mode()
    def __call__(self, visitor: Visitor, candidates: Candidates) -> Array:
        inputs = (_history(visitor), self.item_vectors[candidates.items], candidates.features[:, : len(SOURCES)])
        return self.towers(*(torch.from_numpy(array[None]) for array in inputs))[0].numpy()
