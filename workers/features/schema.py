"""The one schema that every model is built on, and a batch of features under it."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from workers.core.array_files import load_array
from workers.core.matrices import Array

SCHEMA = "schema.json"
# The first fields, which the sequences are made of too.
ITEM_FIELDS = ("item", "item category", "item region")


@dataclass
class Schema:
    options: dict[str, Any] = field(default_factory=dict)
    contexts: list[str] = field(default_factory=list)
    context_numbers: list[str] = field(default_factory=list)
    # By field, the values that have a row of their own. Rare, unknown and missing ones share row 0.
    vocabularies: dict[str, list[Any]] = field(default_factory=dict)
    dense: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=lambda: ["click"])
    # Vectors are learnt from what came before this time, and so only later rows may use them.
    vectors_from: int = 0

    @property
    def sizes(self) -> list[int]:
        return [1 + len(values) for values in self.vocabularies.values()]

    def save(self, folder: Path) -> None:
        (folder / SCHEMA).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Schema":
        return cls(**json.loads((folder / SCHEMA).read_text()))


@dataclass(frozen=True)
class Features:
    """A batch of features. Where all rows share a user and a moment, the last three arrays have just one row."""

    codes: Array  # (rows, fields)
    dense: Array  # (rows, dense), NaN where unknown
    sequences: Array  # (rows, liked | completed | skipped, length, item fields), the newest first, then -1
    ages: Array  # (rows, length), of the liked, in hours
    sessions: Array  # (rows, length), of the liked, from 0 for the newest

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Features":
        return Features(*(array[rows] if len(array) == len(self) else array for array in vars(self).values()))

    @property
    def is_newcomer(self) -> Array:
        """For each row, whether nothing is known of what its user did."""
        return np.broadcast_to((self.sequences[:, :, 0, 0] < 0).all(axis=1), len(self))

    @classmethod
    def stacked(cls, parts: list["Features"]) -> "Features":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def save(self, folder: Path, prefix: str = "") -> None:
        for name, array in vars(self).items():
            np.save(folder / f"{prefix}{name}.npy", array)

    @classmethod
    def load(cls, folder: Path, prefix: str = "") -> "Features":
        return cls(*(load_array(folder, prefix + f.name) for f in fields(cls)))
