"""Two ELU layers, trained without labels.

Two views of a user, with whole blocks and single inputs dropped, must agree (the contrastive loss of
SimCLR, Chen et al. 2020) and rebuild the input.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from workers.core import progress
from workers.core.devices import best_device
from workers.core.matrices import Array
from workers.fusion.gather import Blocks
from workers.universe.settings import Settings

BATCH = 384
EPOCHS = 20
MIN_STEPS = 60
MAX_STEPS = 300
LEARNING_RATE = 2e-3
TEMPERATURE = 0.3
BLOCK_DROPOUT = 0.3
INPUT_DROPOUT = 0.2
REBUILD_WEIGHT = 1.0


class MaxPool(nn.Module):
    """In place of the first layer: each block mapped to one width, and the largest value kept."""

    def __init__(self, widths: list[int], hidden: int) -> None:
        super().__init__()
        self.widths = widths
        self.maps = nn.ModuleList(nn.Linear(width, hidden) for width in widths)

    def forward(self, inputs: Tensor) -> Tensor:
        blocks = torch.split(inputs, self.widths, dim=1)
        mapped = [layer(block) for layer, block in zip(self.maps, blocks, strict=True)]
        return torch.stack(mapped).amax(dim=0)  # (users, hidden)


class Fusion(nn.Module):
    centre: Tensor

    def __init__(self, widths: list[int], settings: Settings) -> None:
        super().__init__()
        hidden = settings.hidden_width
        dense = nn.Sequential(nn.Linear(sum(widths), hidden), nn.ELU())
        self.first = MaxPool(widths, hidden) if settings.first_layer == "max" else dense
        self.second = nn.Sequential(nn.Linear(hidden, settings.vector_width), nn.ELU())
        # Blocks come with unit length; layers expect unit variance per input.
        self.gain = (sum(widths) / len(widths)) ** 0.5
        self.register_buffer("centre", torch.zeros(settings.vector_width))
        self.to(best_device())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.second(self.first(inputs * self.gain))

    @torch.inference_mode()
    def vectors(self, inputs: Array) -> Array:
        return (self(torch.from_numpy(inputs).to(self.centre.device)) - self.centre).cpu().numpy()

    def centre_on(self, sample: Array) -> None:
        self.centre += torch.from_numpy(self.vectors(sample).mean(axis=0, dtype=np.float64)).to(self.centre)

    def save(self, path: Path) -> None:
        save_file(self.state_dict(), path)

    @classmethod
    def load(cls, path: Path, widths: list[int], settings: Settings) -> "Fusion":
        network = cls(widths, settings)
        network.load_state_dict(load_file(path))
        return network.eval()


def train_fusion(blocks: Blocks, settings: Settings) -> Fusion:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    rows = blocks.known
    widths = blocks.widths
    device = best_device()
    network = Fusion(widths, settings)
    decoder = nn.Linear(settings.vector_width, sum(widths)).to(device)
    batch = min(BATCH, len(rows))
    steps = int(np.clip(EPOCHS * len(rows) // batch, MIN_STEPS, MAX_STEPS))
    optimiser = torch.optim.Adam([*network.parameters(), *decoder.parameters()], fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 10, 1 - step / steps)
        inputs = torch.from_numpy(blocks[rng.choice(rows, batch, replace=False)]).to(device).repeat(2, 1)
        vectors = network(_view(inputs, widths))  # (2 * batch, vector_width)
        rebuilding = functional.mse_loss(decoder(vectors), inputs * network.gain)
        optimiser.zero_grad()
        (_disagreement(vectors) + REBUILD_WEIGHT * rebuilding).backward()
        optimiser.step()
        progress.report(0.1 + 0.4 * step / steps)
    return network.eval()


def _view(inputs: Tensor, widths: list[int]) -> Tensor:
    present = torch.stack([block.any(dim=1) for block in torch.split(inputs, widths, dim=1)], dim=1)
    luck = torch.rand(present.shape, device=inputs.device) * present
    # The luckiest block always stays: an empty view could agree with nothing.
    kept = (luck > BLOCK_DROPOUT) | (luck == luck.amax(dim=1, keepdim=True))
    columns = kept.repeat_interleave(torch.tensor(widths, device=inputs.device), dim=1)
    return inputs * (columns & (torch.rand_like(inputs) > INPUT_DROPOUT)) / (1 - INPUT_DROPOUT)


def _disagreement(vectors: Tensor) -> Tensor:
    first, second = functional.normalize(vectors - vectors.mean(dim=0)).chunk(2)
    similarity = first @ second.T / TEMPERATURE
    own = torch.arange(len(first), device=vectors.device)
    return (functional.cross_entropy(similarity, own) + functional.cross_entropy(similarity.T, own)) / 2
