"""The Deep Session Interest Network (Feng et al. 2019): self-attention within sessions, a BiLSTM across them."""

import torch
from torch import Tensor, nn

from workers.clicks.layers import TOKEN, ActivationUnit, Recency, SelfAttention, masked_softmax, pool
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

    def interests(self, inputs: Embedded, liked: Tensor, mask: Tensor) -> list[Tensor]:
        session = inputs.batch.sessions.clamp(max=SESSIONS - 1)  # All older ones count as one.
        same_session = (session[:, :, None] == session[:, None]) & mask[:, None]
        tokens = self.within(liked + self.recency(inputs.batch.ages), same_session)
        numbers = torch.arange(SESSIONS, device=liked.device)
        in_session = (session[:, None] == numbers[:, None]) & mask[:, None]  # (rows or 1, sessions, length)
        lengths = in_session.sum(dim=2, keepdim=True).clamp(min=1)
        session_means = in_session.float() @ tokens / lengths  # (rows or 1, sessions, token)
        in_context, _ = self.across(session_means)
        session_mask = in_session.any(dim=2)
        return [
            pool(masked_softmax(attention(inputs.target, sessions), session_mask), sessions)
            for attention, sessions in zip(self.attention, (session_means, in_context), strict=True)
        ]
