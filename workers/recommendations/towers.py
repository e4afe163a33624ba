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
from workers.recommendations.interactions import UserHistory
from workers.recommendations.recall import Candidates, Recall

DIM = 24
HISTORY = 30
BATCH = 64
STEPS = 400
# One user in so many is held out from the towers, to learn how much weight they deserve.
HELD_OUT_EVERY = 4
# Of a ranker's order, distilling sets the first three against five from the middle and five from the end.
TOP = 3
MIDDLE = 5
END = 5


@dataclass
class TrainingList:
    """A user's candidates. Of those at `places`, the first `TOP` should rank above the rest."""

    user: UserHistory
    candidates: Candidates
    places: Array


def from_outcomes(wanted: Array, rng: np.random.Generator) -> Array:
    positives = rng.choice(np.flatnonzero(wanted), TOP)
    negatives = rng.choice(np.flatnonzero(~wanted), MIDDLE + END)
    return np.append(positives, negatives)


def from_ranker(scores: Array, rng: np.random.Generator) -> Array:
    order = np.argsort(-scores, kind="stable")
    _, middle, end = np.array_split(order, 3)
    return np.concatenate([order[:TOP], rng.choice(middle, MIDDLE), rng.choice(end, END)])


def _padded_history(user: UserHistory) -> Array:
    return np.pad(user.items[:HISTORY], (0, max(0, HISTORY - len(user.items))))


def _tower(inputs: int) -> nn.Module:
    return nn.Sequential(mlp(inputs, 2 * DIM), nn.Linear(2 * DIM, DIM))


class Towers(nn.Module):
    def __init__(self, recall: Recall) -> None:
        super().__init__()
        self.item_features = torch.tensor(recall.item_features) / 3
        self.categories = torch.tensor(recall.interactions.catalogue.groups[:, CATEGORY])
        self.ids = nn.Embedding(len(self.item_features), DIM)
        self.kinds = nn.Embedding(int(self.categories.max()) + 1, DIM)
        for table in (self.ids, self.kinds):
            nn.init.normal_(table.weight, std=0.01)
        self.user = _tower(DIM + self.item_features.shape[1])
        self.item = _tower(DIM + self.item_features.shape[1])
        self.sources = nn.Parameter(torch.full((len(SOURCES),), 0.5))
        self.trust = nn.Parameter(torch.ones(()))

    def _item_inputs(self, items: Tensor) -> Tensor:
        ids = functional.dropout(self.ids(items), 0.5, self.training)
        return torch.cat([ids + self.kinds(self.categories[items]), self.item_features[items]], dim=-1)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.item(self._item_inputs(items))

    def forward(self, history: Tensor, item_vectors: Tensor, shares: Tensor) -> Tensor:
        """(users, history), (users, items, dim) and (users, items, sources) to (users, items)."""
        mask = (history > 0)[..., None]
        mean_item = (self._item_inputs(history) * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
        user_vectors = self.user(mean_item)
        similarity = (item_vectors @ user_vectors[..., None])[..., 0]
        return self.trust * similarity + shares @ self.sources


def fit_towers(out: Path, recall: Recall, examples: list[TrainingList]) -> None:
    """Train and save the pre-ranker. Towers soon overfit their users, so their weight is learnt from other users."""
    torch.manual_seed(0)
    towers = Towers(recall)
    training = [example for example in examples if example.user.key % HELD_OUT_EVERY != 0]
    held_out = [example for example in examples if example.user.key % HELD_OUT_EVERY == 0]
    tower_weights = [weights for name, weights in towers.named_parameters() if name not in ("sources", "trust")]
    _train(towers, training, [{"params": tower_weights, "lr": 1e-3}, {"params": [towers.sources], "lr": 2e-2}])
    _train(towers.eval(), held_out, [{"params": [towers.sources, towers.trust], "lr": 2e-2}])
    save_file(towers.state_dict(), out / "towers.safetensors")


def _train(towers: Towers, examples: list[TrainingList], parameter_groups: list[dict[str, Any]]) -> None:
    if not examples:
        return
    histories = torch.tensor(np.stack([_padded_history(example.user) for example in examples]))
    items = torch.tensor(np.stack([example.candidates.items[example.places] for example in examples]))
    shares = torch.tensor(
        np.stack([example.candidates.features[example.places, : len(SOURCES)] for example in examples])
    )
    optimizer = torch.optim.AdamW(parameter_groups, fused=True)
    for rows in torch.randint(len(examples), (STEPS, BATCH)):
        scores = towers(histories[rows], towers.item_vectors(items[rows]), shares[rows])
        towers.zero_grad()
        # The pairwise logistic loss, over every positive and negative of a list.
        margins = scores[:, :TOP, None] - scores[:, None, TOP:]
        functional.softplus(-margins).mean().backward()
        optimizer.step()


class PreRanker:
    def __init__(self, folder: Path, recall: Recall) -> None:
        self.towers = Towers(recall).eval().requires_grad_(False)
        self.towers.load_state_dict(load_file(folder / "towers.safetensors"))
        self.item_vectors = self.towers.item_vectors(torch.arange(recall.interactions.size)).numpy()

    @torch.inference_mode()
    def __call__(self, user: UserHistory, candidates: Candidates) -> Array:
        inputs = (_padded_history(user), self.item_vectors[candidates.items], candidates.features[:, : len(SOURCES)])
        return self.towers(*(torch.from_numpy(array[None]) for array in inputs))[0].numpy()
