"""An MLP on the embedded fields and the dense features (Covington, Adams and Sargin 2016)."""

from torch import Tensor

from workers.clicks.network import Embedded, Network
from workers.features.schema import Schema


class Model(Network):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.deep = self.head()

    def logits(self, inputs: Embedded) -> Tensor:
        return self.deep(inputs.flat)
