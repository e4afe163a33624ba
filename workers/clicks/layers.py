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
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())))


def softmax_over(scores: Tensor, filled: Tensor) -> Tensor:
    """Over the last axis, with no weight on padding, even where all is padding."""
    return scores.masked_fill(~filled, -1e9).softmax(dim=-1) * filled


def pool(weights: Tensor, tokens: Tensor) -> Tensor:
    """(rows, length) weights on (rows or 1, length, width) tokens."""
    return weights @ tokens[0] if len(tokens) == 1 else (weights[:, None] @ tokens)[:, 0]


def dots(target: Tensor, tokens: Tensor) -> Tensor:
    """(rows, width) with (rows or 1, length, width)."""
    return target @ tokens[0].T if len(tokens) == 1 else (tokens @ target[:, :, None])[:, :, 0]


class Standardised(nn.Module):
    """Dense features with unit spread, outliers clipped, and the unknown at the mean."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def look_at(self, sample: Array) -> None:
        known = np.ma.masked_invalid(sample)
        self.mean.copy_(torch.tensor(known.mean(axis=0).filled(0)))
        self.scale.copy_(torch.tensor(1 / np.maximum(known.std(axis=0).filled(1), 1e-2)))

    def forward(self, dense: Tensor) -> Tensor:
        return ((dense - self.mean) * self.scale).nan_to_num(0).clamp(-5, 5)


class Fields(nn.Module):
    """One table for all fields."""

    starts: Tensor

    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(sum(sizes), width)
        nn.init.normal_(self.table.weight, std=0.02)
        self.register_buffer("starts", torch.tensor([0, *sizes[:-1]]).cumsum(0))

    def forward(self, codes: Tensor) -> Tensor:
        """The first so many fields, or all."""
        return self.table(codes.clamp(min=0) + self.starts[: codes.shape[-1]])


class Recency(nn.Module):
    """How many steps back each liked item is, and how long ago."""

    def __init__(self) -> None:
        super().__init__()
        self.places = nn.Embedding(MAX_PLACES, TOKEN)
        self.ages = nn.Embedding(AGE_BANDS, TOKEN)
        for table in (self.places, self.ages):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, ages: Tensor) -> Tensor:
        places = torch.arange(ages.shape[1], device=ages.device).clamp(max=MAX_PLACES - 1)
        return self.places(places) + self.ages((ages * 6).log1p().mul(1.5).long().clamp(max=AGE_BANDS - 1))


class ActivationUnit(nn.Module):
    """DIN's score for a target and a token: an MLP on both and their product."""

    def __init__(self, hidden: int = 24) -> None:
        super().__init__()
        # The first layer in three parts, so that a history that all candidates share goes through it once.
        self.target, self.token, self.product = (nn.Linear(TOKEN, hidden) for _ in range(3))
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
        query, key, value = self.project(self.norms[0](tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = softmax_over(query @ key.mT / key.shape[-1] ** 0.5, allowed[:, None])
        tokens = tokens + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed(self.norms[1](tokens))
