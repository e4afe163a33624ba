"""The Deep Session Interest Network (Feng et al. 2019): self-attention within sessions, a BiLSTM across them."""

import torch
from torch import Tensor, nn

from workers.clicks.layers import TOKEN, ActivationUnit, Recency, SelfAttention, pool, softmax_over
from workers.clicks.network import Embedded, SequenceNetwork
from workers.features.schema import Schema

SESSIONS = 5


class Model(SequenceNetwork):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema, interests=2)
        self.recency = Recency()
        self.within = SelfAttention()
        self.across = nn.LSTM(TOKEN, TOKEN // 2, batch_first=True, bidirectional=True)
        self.attention = nn.ModuleList(ActivationUnit() for _ in range(2))

    def interests(self, inputs: Embedded, liked: Tensor, filled: Tensor) -> list[Tensor]:
        session = inputs.batch.sessions.clamp(max=SESSIONS - 1)  # All older ones count as one.
        together = (session[:, :, None] == session[:, None]) & filled[:, None]
        tokens = self.within(liked + self.recency(inputs.batch.ages), together)
        members = (session[:, None] == torch.arange(SESSIONS, device=liked.device)[:, None]) & filled[:, None]
        interests = (
            members.float() @ tokens / members.sum(dim=2, keepdim=True).clamp(min=1)
        )  # (rows or 1, sessions, token)
        views = (interests, self.across(interests)[0])
        held = members.any(dim=2)
        return [
            pool(softmax_over(attend(inputs.target, view), held), view)
            for attend, view in zip(self.attention, views, strict=True)
        ]
