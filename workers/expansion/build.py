"""A finished build, opened for reading. Arrays are memory-mapped, and have a row per user."""

from functools import cached_property
from pathlib import Path

import numpy as np

from workers.manifest import read_manifest
from workers.matrices import Array, load_array


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary = read_manifest(folder)
        self.keys = load_array(folder, "keys")
        self.tiebreak = load_array(folder, "tiebreak")
        self.has_data = load_array(folder, "has_data")

    @cached_property
    def vectors(self) -> Array:
        return load_array(self.folder, "vectors")

    def among(self, keys: Array) -> Array:
        """For each row, whether its user is one of these."""
        return np.isin(self.keys, keys)
