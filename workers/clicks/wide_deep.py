"""Wide & Deep (Cheng et al. 2016). The crosses of the wide side are the counts of a user with an attribute."""

from torch import Tensor

from workers.clicks.network import Embedded, Network
from workers.clicks.wide import Wide
from workers.features.schema import Schema


class Model(Network):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.wide = Wide(schema.sizes, len(schema.dense), self.tasks)
        self.deep = self.head()

    def logits(self, inputs: Embedded) -> Tensor:
        return self.wide(inputs.batch.codes, inputs.batch.dense) + self.deep(inputs.flat)
