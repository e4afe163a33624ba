"""The product-based network, with inner products (Qu et al. 2016)."""

import torch
from torch import Tensor

from workers.clicks.network import Embedded, Network
from workers.features.schema import Schema


class Model(Network):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.deep = self.head(self.field_count * (self.field_count - 1) // 2)

    def logits(self, inputs: Embedded) -> Tensor:
        first, second = torch.triu_indices(self.field_count, self.field_count, 1, device=inputs.flat.device)
        products = (inputs.fields @ inputs.fields.mT)[:, first, second]  # (rows, pairs)
        return self.deep(torch.cat([inputs.flat, products], dim=1))
