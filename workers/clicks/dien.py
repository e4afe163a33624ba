"""The Deep Interest Evolution Network (Zhou et al. 2019): a GRU with an auxiliary loss, then an AUGRU."""

import torch
from torch import Tensor, nn

from workers.clicks.layers import TOKEN, dots, masked_softmax
from workers.clicks.network import Embedded, SequenceNetwork
from workers.features.schema import Schema

AUXILIARY_WEIGHT = 0.1


class Model(SequenceNetwork):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.extractor = nn.GRU(TOKEN, TOKEN, batch_first=True)
        self.query = nn.Linear(TOKEN, TOKEN)
        self.from_input = nn.Linear(TOKEN, 3 * TOKEN)
        self.from_state = nn.Linear(TOKEN, 3 * TOKEN)

    def interests(self, inputs: Embedded, liked: Tensor, mask: Tensor) -> list[Tensor]:
        # Oldest first, with the padding still last, where it cannot reach any state.
        lengths = mask.sum(dim=1, keepdim=True)
        steps = torch.arange(max(1, int(lengths.max())), device=liked.device)
        reversed_steps = (lengths - 1 - steps).clamp(min=0)
        liked = liked.gather(1, reversed_steps[..., None].expand(-1, -1, TOKEN))
        mask = steps < lengths
        states, _ = self.extractor(liked)  # (rows or 1, length, token)
        if self.training:
            inputs.auxiliary_loss = AUXILIARY_WEIGHT * _next_item_loss(states, liked, mask)
        attention = masked_softmax(dots(self.query(inputs.target), states), mask)
        return [self._evolve(states, attention)]

    def _evolve(self, states: Tensor, attention: Tensor) -> Tensor:
        """The AUGRU: attention scales the update gate, so padding changes nothing."""
        state = states.new_zeros(len(attention), TOKEN)
        for step, weight in zip(self.from_input(states).unbind(1), attention[..., None].unbind(1), strict=True):
            input_gates, input_part = step.split([2 * TOKEN, TOKEN], dim=1)
            state_gates, state_part = self.from_state(state).split([2 * TOKEN, TOKEN], dim=1)
            reset, update = (input_gates + state_gates).sigmoid().chunk(2, dim=1)
            candidate = torch.addcmul(input_part, reset, state_part).tanh()
            state = torch.lerp(state, candidate, update * weight)
        return state


def _next_item_loss(states: Tensor, liked: Tensor, mask: Tensor) -> Tensor:
    """The auxiliary loss: each state should score the user's next item above another user's."""
    next_items = liked[:, 1:]
    counted = mask[:, 1:]
    positive = (states[:, :-1] * next_items).sum(dim=2)
    negative = (states[:, :-1] * next_items.roll(1, dims=0)).sum(dim=2)
    losses = nn.functional.softplus(-positive) + nn.functional.softplus(negative)
    return (losses * counted).sum() / counted.sum().clamp(min=1)
