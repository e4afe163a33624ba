"""The Behavior Sequence Transformer (Chen et al. 2019).

The paper puts the target in the sequence. Here it attends to the output, so that candidates share one pass.
"""

from torch import Tensor, nn

from workers.clicks.layers import TOKEN, Recency, SelfAttention, attend
from workers.clicks.network import Embedded, SequenceNetwork
from workers.features.schema import Schema


class Model(SequenceNetwork):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.recency = Recency()
        self.transformer = SelfAttention()
        self.query = nn.Linear(TOKEN, TOKEN)

    def interests(self, inputs: Embedded, liked: Tensor, mask: Tensor) -> list[Tensor]:
        positioned = liked + self.recency(inputs.batch.ages)
        tokens = self.transformer(positioned, mask[:, None])  # (rows or 1, length, token)
        return [attend(self.query(inputs.target), tokens, mask)]
