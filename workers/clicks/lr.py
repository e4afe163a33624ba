"""Logistic regression, trained by FTRL with L1 (McMahan et al. 2013)."""

from torch import Tensor

from workers.clicks.network import Embedded, Network
from workers.clicks.wide import Wide
from workers.features.schema import Schema


class Model(Network):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.wide = Wide(schema.sizes, len(schema.dense), self.tasks)

    def logits(self, inputs: Embedded) -> Tensor:
        return self.wide(inputs.batch.codes, inputs.batch.dense)
