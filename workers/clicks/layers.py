"""What the networks share."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from workers.core.matrices import Array
from workers.features.schema import ITEM_FIELDS, Features

DIM = 16
TOKEN = len(ITEM_FIELDS) * DIM
HIDDEN = (128, 64)
MAX_PLACES = 64
AGE_BANDS = 16


@dataclass
class Batch:
    """`Features` as tensors."""

    codes: Tensor
    dense: Tensor
    sequences: Tensor
    ages: Tensor
    sessions: Tensor

    @classmethod
    def of(cls, features: Features, device: torch.device) -> "Batch":
        return cls(*(torch.tensor(array, device=device) for array in vars(features).values()))


def mlp(*widths: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. Where `mask` is false the weight is zero, even if it is false throughout."""
    return scores.masked_fill(~mask, -1e9).softmax(dim=-1) * mask


def pool(weights: Tensor, tokens: Tensor) -> Tensor:
    """The weighted sum of each row's tokens: (rows, length) and (rows or 1, length, width) to (rows, width)."""
    if len(tokens) == 1:
        return weights @ tokens[0]
    return (weights[:, None] @ tokens)[:, 0]


def dots(target: Tensor, tokens: Tensor) -> Tensor:
    """Each row's dot product with its tokens: (rows, width) and (rows or 1, length, width) to (rows, length)."""
    if len(tokens) == 1:
        return target @ tokens[0].T
    return (tokens @ target[:, :, None])[:, :, 0]


def attend(query: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
    """Dot-product attention of one query a row over its tokens. Returns (rows, width)."""
    return pool(masked_softmax(dots(query, tokens), mask), tokens)


class Standardised(nn.Module):
    """Scales dense features to zero mean and unit variance, clips outliers, and puts unknown values at the mean."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def adapt(self, sample: Array) -> None:
        known = np.ma.masked_invalid(sample)
        self.mean.copy_(torch.tensor(known.mean(axis=0).filled(0)))
        self.scale.copy_(torch.tensor(1 / np.maximum(known.std(axis=0).filled(1), 1e-2)))

    def forward(self, dense: Tensor) -> Tensor:
        return ((dense - self.mean) * self.scale).nan_to_num(0).clamp(-5, 5)


class FieldEmbedding(nn.Module):
    """Embeds categorical fields. They share one table, in which each has its own range of rows."""

    starts: Tensor

    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(sum(sizes), width)
        nn.init.normal_(self.table.weight, std=0.02)
        self.register_buffer("starts", torch.tensor([0, *sizes[:-1]]).cumsum(0))

    def forward(self, codes: Tensor) -> Tensor:
        """`codes` may hold only the first few fields, as those of a sequence's items do."""
        return self.table(codes.clamp(min=0) + self.starts[: codes.shape[-1]])


class Recency(nn.Module):
    """A position embedding of how many steps back each liked item is, and how long ago it was liked."""

    def __init__(self) -> None:
        super().__init__()
        self.places = nn.Embedding(MAX_PLACES, TOKEN)
        self.ages = nn.Embedding(AGE_BANDS, TOKEN)
        for table in (self.places, self.ages):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, ages: Tensor) -> Tensor:
        places = torch.arange(ages.shape[1], device=ages.device).clamp(max=MAX_PLACES - 1)
        # Ages are in hours. The bands are logarithmic, and the first is about ten minutes wide.
        bands = (1.5 * (ages * 6).log1p()).long().clamp(max=AGE_BANDS - 1)
        return self.places(places) + self.ages(bands)


class ActivationUnit(nn.Module):
    """DIN's score for a target and a token: an MLP on both and their product."""

    def __init__(self, hidden: int = 24) -> None:
        super().__init__()
        # The first layer in three parts, so that a history that all candidates share goes through it once.
        self.target = nn.Linear(TOKEN, hidden)
        self.token = nn.Linear(TOKEN, hidden)
        self.product = nn.Linear(TOKEN, hidden)
        self.score = nn.Sequential(nn.SiLU(), nn.Linear(hidden, 1))

    def forward(self, target: Tensor, tokens: Tensor) -> Tensor:
        hidden = self.target(target)[:, None] + self.token(tokens) + self.product(target[:, None] * tokens)
        return self.score(hidden)[..., 0]  # (rows, length)


class SelfAttention(nn.Module):
    """One Transformer layer."""

    def __init__(self, heads: int = 2) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(TOKEN, 3 * TOKEN)
        self.merge = nn.Linear(TOKEN, TOKEN)
        self.feed = nn.Sequential(mlp(TOKEN, TOKEN), nn.Linear(TOKEN, TOKEN))
        self.norms = nn.ModuleList(nn.LayerNorm(TOKEN) for _ in range(2))

    def forward(self, tokens: Tensor, allowed: Tensor) -> Tensor:
        """`allowed` is (rows, length or 1, length): what each token may look at."""
        projected = self.project(self.norms[0](tokens)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each (rows, heads, length, token / heads)
        weights = masked_softmax(query @ key.mT / key.shape[-1] ** 0.5, allowed[:, None])
        tokens = tokens + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed(self.norms[1](tokens))
