"""DeepFM (Guo et al. 2017). Each task weighs the axes of the pairwise term in its own way."""

from torch import Tensor, nn

from workers.clicks.layers import DIM
from workers.clicks.network import Embedded, Network
from workers.features.schema import Schema


class Model(Network):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.linear = nn.Linear(self.width, self.tasks)
        self.pairs = nn.Linear(DIM, self.tasks)
        self.deep = self.head()

    def logits(self, inputs: Embedded) -> Tensor:
        pairs = (inputs.fields.sum(dim=1).square() - inputs.fields.square().sum(dim=1)) / 2  # (rows, dim)
        return self.linear(inputs.flat) + self.pairs(pairs) + self.deep(inputs.flat)
