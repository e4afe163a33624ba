"""Boosted trees that read nothing of a user's past, for those who have none.

The other models lean on that past, so they learn little of what a profile, an item and a context say without it.
These trees learn that from everyone's impressions, however few newcomers the log has.
"""

from pathlib import Path

import numpy as np

from workers.clicks import NEWCOMERS, gbdt
from workers.core.matrices import Array
from workers.features.featurise import uses_own_history
from workers.features.schema import Features, Schema


class Model(gbdt.Model):
    file = f"{NEWCOMERS}.ubj"

    def __init__(self, schema: Schema, folder: Path | None = None) -> None:
        super().__init__(schema, folder)
        hidden = [uses_own_history(name) for name in schema.dense]
        fields = list(schema.vocabularies)
        self.hidden = np.array(hidden + [fields[place] == "user" for place in self.fields])

    def _columns(self, features: Features) -> Array:
        columns = super()._columns(features)
        columns[:, self.hidden] = 0
        return columns
