"""The Deep Interest Evolution Network (Zhou et al. 2019): a GRU with an auxiliary loss, then an AUGRU."""

import torch
from torch import Tensor, nn

from workers.clicks.layers import TOKEN, dots, softmax_over
from workers.clicks.network import Embedded, SequenceNetwork
from workers.features.schema import Schema

AUXILIARY = 0.1


class Model(SequenceNetwork):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.extractor = nn.GRU(TOKEN, TOKEN, batch_first=True)
        self.query = nn.Linear(TOKEN, TOKEN)
        self.from_input = nn.Linear(TOKEN, 3 * TOKEN)
        self.from_state = nn.Linear(TOKEN, 3 * TOKEN)

    def interests(self, inputs: Embedded, liked: Tensor, filled: Tensor) -> list[Tensor]:
        # Oldest first, with the padding still last, where it cannot reach any state.
        lengths = filled.sum(dim=1, keepdim=True)
        steps = torch.arange(max(1, int(lengths.max())), device=liked.device)
        liked = liked.gather(1, (lengths - 1 - steps).clamp(min=0)[..., None].expand(-1, -1, TOKEN))
        states, filled = self.extractor(liked)[0], steps < lengths  # (rows or 1, length, token)
        if self.training:
            inputs.loss = AUXILIARY * _next_item_loss(states, liked, filled)
        return [self._evolve(states, softmax_over(dots(self.query(inputs.target), states), filled))]

    def _evolve(self, states: Tensor, attention: Tensor) -> Tensor:
        """The AUGRU: attention scales the update gate, so padding changes nothing."""
        state = states.new_zeros(len(attention), TOKEN)
        for given, weight in zip(self.from_input(states).unbind(1), attention[..., None].unbind(1), strict=True):
            (gates, fresh), (own_gates, own) = (
                side.split([2 * TOKEN, TOKEN], dim=1) for side in (given, self.from_state(state))
            )
            reset, update = (gates + own_gates).sigmoid().chunk(2, dim=1)
            state = torch.lerp(state, torch.addcmul(fresh, reset, own).tanh(), update * weight)
        return state


def _next_item_loss(states: Tensor, liked: Tensor, filled: Tensor) -> Tensor:
    """Each state should tell the user's next item from another user's."""
    following = liked[:, 1:]
    counted = filled[:, 1:]
    own, other = ((states[:, :-1] * items).sum(dim=2) for items in (following, following.roll(1, 0)))
    return ((nn.functional.softplus(-own) + nn.functional.softplus(other)) * counted).sum() / counted.sum().clamp(min=1)
