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

from workers.clicks.layers import TOKEN, SelfAttention, attend, pool
from workers.core.devices import best_device
from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.features.log import Log
from workers.recommendations.answers import Answer, Index, NearestItems
from workers.recommendations.interactions import Interactions, UserHistory

# The short-term history is the latest SHORT items, and the long-term one the LONG before those.
SHORT = 6
LONG = 40
BATCH = 256
MIN_STEPS = 150
MAX_STEPS = 1500
LEARNING_RATE = 1e-2
IGNORED = -1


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
        mask = history > 0
        # The paper's user profile, which here is the mean of what they liked.
        profile = pool(mask / mask.sum(dim=1, keepdim=True).clamp(min=1), tokens)
        for_short, for_long = self.queries(profile).chunk(2, dim=1)
        latest = tokens[:, :SHORT].flip(1)
        recent = mask[:, :SHORT].flip(1)
        lstm_states, _ = self.lstm(latest)
        states = self.attention(lstm_states + latest, recent[:, None])
        short = self.short(attend(for_short, states, recent) + states[:, -1])

        # A user with no older items has the recent ones stand in for them.
        is_older = torch.arange(SHORT + LONG, device=history.device) >= SHORT
        has_no_older = ~mask[:, SHORT, None]
        long = 2 * (profile + attend(for_long, tokens, mask & (is_older | has_no_older)))
        long = long + self.long(long)

        gate = self.gate(torch.cat([long, short], dim=1)).sigmoid()
        return torch.stack([long, short, torch.lerp(long, short, gate)])


def fit(out: Path, interactions: Interactions) -> Summary:
    torch.manual_seed(0)
    device = best_device()
    network = Sdm(interactions.size).to(device)
    _train(network, interactions.liked, device)
    never_liked = np.bincount(interactions.liked.item, minlength=interactions.size) == 0
    with torch.no_grad():
        network.items.weight[torch.tensor(never_liked)] = 0
    save_file(network.state_dict(), out / "sdm.safetensors")
    return {"sdm": Index(network.items.weight.detach().cpu().numpy()).recall()}


def _train(network: Sdm, liked: Log, device: torch.device) -> None:
    """The long-term vector learns to find a later item, and the short-term and gated ones the next."""
    rng = np.random.default_rng(0)
    user_starts = np.searchsorted(liked.user, liked.user)
    user_stops = np.searchsorted(liked.user, liked.user, "right")
    rows_with_history = np.flatnonzero(np.arange(len(liked)) > user_starts)
    if not len(rows_with_history):
        return
    dense = [weights for name, weights in network.named_parameters() if not name.startswith("items")]
    optimizers = [
        torch.optim.Adam(dense, LEARNING_RATE / 3, fused=True),
        torch.optim.SparseAdam([network.items.weight], LEARNING_RATE),
    ]
    steps = int(np.clip(len(rows_with_history) // BATCH, MIN_STEPS, MAX_STEPS))
    for _ in range(steps):
        targets = rng.choice(rows_with_history, BATCH)
        earlier = targets[:, None] - np.arange(1, SHORT + LONG + 1)
        history = np.where(earlier >= user_starts[targets, None], liked.item[earlier.clip(0)], 0)
        later = rng.integers(np.minimum(targets + SHORT, user_stops[targets] - 1), user_stops[targets])
        # In-batch negatives. They come as often as they are liked, so it learns taste and not popularity.
        items = torch.tensor(liked.item[np.stack([later, targets, targets])], device=device)
        logits = network(torch.tensor(history, device=device)) @ network.items(items).mT  # (3, batch, batch)
        labels = np.tile(np.arange(BATCH), 3)
        # Near the end of a history there is only the next item, which would make the long term short.
        labels[:BATCH][later < targets + SHORT] = IGNORED
        loss = functional.cross_entropy(logits.flatten(0, 1), torch.tensor(labels, device=device), ignore_index=IGNORED)
        network.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()


class Model:
    def __init__(self, folder: Path, interactions: Interactions) -> None:
        self.network = Sdm(interactions.size).eval()
        self.network.load_state_dict(load_file(folder / "sdm.safetensors"))
        self.index = Index(self.network.items.weight.detach().numpy())

    def ask(self, user: UserHistory) -> dict[str, Answer]:
        long, short = self._vectors(user.items[: SHORT + LONG])
        return {"long_term": NearestItems(self.index, long), "short_term": NearestItems(self.index, short)}

    @torch.inference_mode()
    def _vectors(self, items: Array) -> Array:
        """The long-term and short-term vectors of one history. Zeros if it is empty."""
        if not len(items):
            return np.zeros((2, TOKEN), np.float32)
        history = np.pad(items, (0, SHORT + LONG - len(items)))
        return self.network(torch.tensor(history[None]))[:2, 0].numpy()
