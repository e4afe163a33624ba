"""The Sequential Deep Matching model (Lv et al. 2019).

Its gated sum is what the paper searches with. Here the long-term and short-term vectors also learn by themselves, one
to find any later item and the other the next, and are searched apart: a lasting interest and a passing one both count.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from workers.clicks.layers import TOKEN, SelfAttention, dots, pool, softmax_over
from workers.core.devices import best_device
from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.recommendations.answers import Answer, Index, Near
from workers.recommendations.ground import Ground, Visitor

SHORT = 6
LONG = 40
BATCH = 256
MIN_STEPS = 150
MAX_STEPS = 1500
RATE = 1e-2


class Sdm(nn.Module):
    def __init__(self, items: int) -> None:
        super().__init__()
        self.items = nn.Embedding(items, TOKEN, padding_idx=0, sparse=True)
        nn.init.normal_(self.items.weight[1:], std=0.05)
        self.lstm = nn.LSTM(TOKEN, TOKEN, batch_first=True)
        self.attention = SelfAttention()
        self.queries = nn.Linear(TOKEN, 2 * TOKEN)
        self.long = nn.Linear(TOKEN, TOKEN)
        self.gate = nn.Linear(2 * TOKEN, TOKEN)
        self.short = nn.Linear(TOKEN, TOKEN)

    def forward(self, history: Tensor) -> Tensor:
        """From (users, short + long) items, the latest first and then zeros, to (3, users, token)."""
        tokens = self.items(history)
        filled = history > 0
        # The paper's user profile, which here is the mean of what they liked.
        profile = pool(filled / filled.sum(dim=1, keepdim=True).clamp(min=1), tokens)
        for_short, for_long = self.queries(profile).chunk(2, dim=1)
        latest = tokens[:, :SHORT].flip(1)
        recent = filled[:, :SHORT].flip(1)
        states = self.attention(self.lstm(latest)[0] + latest, recent[:, None])
        short = self.short(pool(softmax_over(dots(for_short, states), recent), states) + states[:, -1])
        older = filled & ((torch.arange(SHORT + LONG, device=history.device) >= SHORT) | ~filled[:, SHORT, None])
        long = 2 * (profile + pool(softmax_over(dots(for_long, tokens), older), tokens))
        long = long + self.long(long)
        return torch.stack([long, short, torch.lerp(long, short, self.gate(torch.cat([long, short], dim=1)).sigmoid())])


def fit(out: Path, ground: Ground) -> Summary:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    device = best_device()
    liked = ground.liked
    network = Sdm(ground.size).to(device)
    starts = np.searchsorted(liked.user, liked.user)
    stops = np.searchsorted(liked.user, liked.user, "right")
    places = np.flatnonzero(np.arange(len(liked)) > starts)
    dense = [weights for name, weights in network.named_parameters() if not name.startswith("items")]
    steppers = [torch.optim.Adam(dense, RATE / 3, fused=True), torch.optim.SparseAdam([network.items.weight], RATE)]
    for _ in range(int(np.clip(len(places) // BATCH, MIN_STEPS, MAX_STEPS)) if len(places) else 0):
        targets = rng.choice(places, BATCH)
        earlier = targets[:, None] - np.arange(1, SHORT + LONG + 1)
        history = np.where(earlier >= starts[targets, None], liked.item[earlier.clip(0)], 0)
        later = rng.integers(np.minimum(targets + SHORT, stops[targets] - 1), stops[targets])
        # The other rows' targets are the negatives. They come as often as they are liked, so it learns taste, not fame.
        items = torch.tensor(liked.item[np.stack([later, targets, targets])], device=device)
        logits = network(torch.tensor(history, device=device)) @ network.items(items).mT  # (3, batch, batch)
        right = np.tile(np.arange(BATCH), 3)
        # Near the end of a history there is only the next item, which would make the long term short.
        right[:BATCH][later < targets + SHORT] = -1
        network.zero_grad()
        functional.cross_entropy(logits.flatten(0, 1), torch.tensor(right, device=device), ignore_index=-1).backward()
        for stepper in steppers:
            stepper.step()
    with torch.no_grad():
        network.items.weight[torch.tensor(np.bincount(liked.item, minlength=ground.size) == 0)] = 0
    save_file(network.state_dict(), out / "sdm.safetensors")
    return {"sdm": Index(network.items.weight.detach().cpu().numpy()).recall()}


class Sources:
    def __init__(self, folder: Path, ground: Ground) -> None:
        self.network = Sdm(ground.size).eval()
        self.network.load_state_dict(load_file(folder / "sdm.safetensors"))
        self.index = Index(self.network.items.weight.detach().numpy())

    def ask(self, visitor: Visitor) -> dict[str, Answer]:
        long, short = self._vectors(visitor.items[: SHORT + LONG]) * bool(len(visitor.items))
        return {"long_term": Near(self.index, long), "short_term": Near(self.index, short)}

    @torch.inference_mode()
    def _vectors(self, items: Array) -> Array:
        return self.network(torch.tensor(np.pad(items, (0, SHORT + LONG - len(items)))[None]))[:2, 0].numpy()
