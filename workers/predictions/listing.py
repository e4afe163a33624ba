"""What both kinds of prediction do with their scores: put everyone in order, and leave out whom they must."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array
from workers.expansion.filters import left_out
from workers.expansion.report.report import EXPLAINED
from workers.expansion.request import among
from workers.expansion.stages import WhoIsListed
from workers.exports.members import write_left_out
from workers.exports.size import Size
from workers.predictions.stages import PredictResult
from workers.universe.version import MEMBERS


@dataclass(frozen=True)
class EligibleUsers:
    """A version's users, and which of them are `eligible` for the audience after its exclusions and filters."""

    keys: Array
    tiebreak: Array
    eligible: Array
    size: Size
    exclude_match: Summary | None
    # Those who were named to be left out.
    excluded: pl.DataFrame

    @classmethod
    def read(cls, version: Path, listed: WhoIsListed) -> "EligibleUsers":
        members = pl.read_parquet(version / MEMBERS)
        keys = members["key"].to_numpy()
        excluded, filtered = left_out(listed)
        eligible = ~among(keys, excluded, filtered)
        if not eligible.any():
            raise BadInput(
                "The exclusions and filters cover everyone in the universe, so there is nobody left to find."
            )
        match = read_manifest(listed.exclude) if listed.exclude else None
        return cls(keys, members["tiebreak"].to_numpy(), eligible, Size.parse(listed.size), match, excluded)

    def order(self, scores: Array, users: Array | slice = slice(None)) -> Array:
        """The indices that sort these users' scores, the best first."""
        return np.lexsort((self.tiebreak[users], -scores))

    def explained(self, listed: Array) -> Array:
        """The first members of the audience, for whom the report gives reasons."""
        return listed[self.size.start_of(len(listed)) :][:EXPLAINED]

    def finish(self, out: Path, report: Summary, worth: Summary | None) -> PredictResult:
        """Write the report with every field that an audience's has, and return the stage's summary."""
        no_seed: Summary = {"forecast": None, "give_aways": [], "contributions": [], "traits": [], "groups": []}
        (out / "report.json").write_text(json.dumps(report | no_seed, allow_nan=False))
        write_left_out(out, self.excluded)
        return {
            "verdict": report["verdict"],
            "actors": report["held_out"],
            "excluded": int((~self.eligible).sum()),
            "exclude_match": self.exclude_match,
            "worth": worth,
        }
