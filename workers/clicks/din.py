"""The Deep Interest Network (Zhou et al. 2018).

Unlike the paper's, its attention also sees how recent each item is, and its weights sum to one.
"""

from torch import Tensor

from workers.clicks.layers import ActivationUnit, Recency, masked_softmax, pool
from workers.clicks.network import Embedded, SequenceNetwork
from workers.features.schema import Schema


class Model(SequenceNetwork):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.recency = Recency()
        self.attention = ActivationUnit()

    def interests(self, inputs: Embedded, liked: Tensor, mask: Tensor) -> list[Tensor]:
        scores = self.attention(inputs.target, liked + self.recency(inputs.batch.ages))  # (rows, length)
        return [pool(masked_softmax(scores, mask), liked)]
