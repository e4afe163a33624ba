"""The base of every network: one logit for each task, from one schema."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from workers.clicks.layers import DIM, HIDDEN, TOKEN, Batch, Fields, Standardised, dots, mlp, pool, softmax_over
from workers.core.matrices import Array
from workers.features.schema import ITEM_FIELDS, Schema

# Ids are hidden this often, which trains row 0 and keeps a network from learning users by heart.
ID_DROPOUT = 0.3
MARGIN = 0.2


@dataclass
class Embedded:
    fields: Tensor  # (rows, fields, dim)
    flat: Tensor  # (rows, fields × dim + dense)
    target: Tensor  # (rows, token)
    tokens: Tensor  # (rows or 1, sequences, length, token)
    filled: Tensor  # (rows or 1, sequences, length)
    batch: Batch
    # What a network adds to the loss of its own accord.
    loss: Tensor | float = 0.0


class Network(nn.Module):
    reads_sequences = False
    hidden: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.fields = Fields(schema.sizes, DIM)
        self.dense = Standardised(len(schema.dense))
        self.field_count = len(schema.sizes)
        self.tasks = len(schema.tasks)
        self.width = self.field_count * DIM + len(schema.dense)
        self.register_buffer("hidden", torch.tensor([ID_DROPOUT if size > 500 else 0.02 for size in schema.sizes]))

    def head(self, more: int = 0) -> nn.Module:
        """The usual MLP, on the fields and this many more inputs."""
        return nn.Sequential(mlp(self.width + more, *HIDDEN), nn.Linear(HIDDEN[-1], self.tasks))

    def look_at(self, dense: Array) -> None:
        for part in self.modules():
            if part is not self and hasattr(part, "look_at"):
                part.look_at(dense)  # type: ignore[operator]

    def logits(self, inputs: Embedded) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch, labels: Tensor | None = None, triangle: float = 0) -> Tensor:
        """(rows, tasks) logits or, given labels, the loss."""
        if self.training:
            batch.codes = batch.codes * (torch.rand(batch.codes.shape, device=batch.codes.device) > self.hidden)
        sequences = batch.sequences if self.reads_sequences or triangle else batch.sequences[:, :, :0]
        fields = self.fields(batch.codes)
        filled = sequences[..., 0] >= 0
        flat = torch.cat([fields.flatten(1), self.dense(batch.dense)], dim=1)
        target = fields[:, : len(ITEM_FIELDS)].flatten(1)
        inputs = Embedded(fields, flat, target, self.fields(sequences).flatten(3), filled, batch)
        logits = self.logits(inputs)
        if labels is None:
            return logits
        losses = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none").mean(dim=0)
        loss = losses[0] + losses[1:].sum() / 2 + inputs.loss
        return loss + triangle * triangle_loss(inputs, labels[:, 0]) if triangle else loss


class SequenceNetwork(Network):
    """Its own way with the liked sequence. The completed and the skipped are each pooled by likeness to the target."""

    reads_sequences = True

    def __init__(self, schema: Schema, interests: int = 1) -> None:
        super().__init__(schema)
        self.queries = nn.Linear(TOKEN, 2 * TOKEN)
        self.out = self.head((interests + 2) * TOKEN + interests + 2)

    def interests(self, inputs: Embedded, liked: Tensor, filled: Tensor) -> list[Tensor]:
        """Each (rows, token)."""
        raise NotImplementedError

    def logits(self, inputs: Embedded) -> Tensor:
        pooled = self.interests(inputs, inputs.tokens[:, 0], inputs.filled[:, 0])
        for kind, query in enumerate(self.queries(inputs.target).chunk(2, dim=1), 1):
            tokens = inputs.tokens[:, kind]
            pooled.append(pool(softmax_over(dots(query, tokens), inputs.filled[:, kind]), tokens))
        # An MLP is slow to learn a dot product, so it is given them.
        likeness = [(interest * inputs.target).sum(dim=1, keepdim=True) for interest in pooled]
        return self.out(torch.cat([inputs.flat, *pooled, *likeness], dim=1))


def triangle_loss(inputs: Embedded, clicked: Tensor) -> Tensor:
    """A clicked target lies nearer to what was liked than either lies to what was skipped."""
    liked, skipped = (
        functional.normalize(pool(inputs.filled[:, kind].float(), inputs.tokens[:, kind])) for kind in (0, 2)
    )
    target = functional.normalize(inputs.target)
    near, *far = ((a * b).sum(dim=1) for a, b in ((target, liked), (target, skipped), (liked, skipped)))
    counted = clicked * inputs.filled[:, 0].any(dim=1) * inputs.filled[:, 2].any(dim=1)
    return (counted * sum((side - near + MARGIN).relu() for side in far)).sum() / counted.sum().clamp(min=1)
