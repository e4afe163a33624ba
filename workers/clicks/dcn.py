"""Deep & Cross, with the low-rank cross layers of DCN V2 (Wang et al. 2021)."""

from torch import Tensor, nn

from workers.clicks.network import Embedded, Network
from workers.features.schema import Schema

LAYERS = 2
RANK = 32


class Model(Network):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.crosses = nn.ModuleList(
            nn.Sequential(nn.Linear(self.width, RANK, bias=False), nn.Linear(RANK, self.width)) for _ in range(LAYERS)
        )
        self.crossed = nn.Linear(self.width, self.tasks)
        self.deep = self.head()

    def logits(self, inputs: Embedded) -> Tensor:
        crossed = inputs.flat
        for layer in self.crosses:
            crossed = inputs.flat * layer(crossed) + crossed  # (rows, width)
        return self.crossed(crossed) + self.deep(inputs.flat)
