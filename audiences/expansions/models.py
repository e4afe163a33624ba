import json

import polars as pl
from django.db import models

from audiences.seeds.models import Seed, TeamWork
from audiences.universes.models import Build
from workers.exports import members
from workers.exports.members import Shown
from workers.exports.size import Size
from workers.manifest import Summary

PREVIEW = 20


class Audience(TeamWork):
    """Its folder ranks everyone, so `size` is only where the list is cut unless someone asks for another."""

    seed = models.ForeignKey(Seed, models.SET_NULL, null=True, blank=True, related_name="audiences")
    # How the seed's file matched, which outlasts the seed.
    seed_match = models.JSONField(default=dict)
    build = models.ForeignKey(Build, models.RESTRICT)
    method = models.CharField(max_length=20)
    size = models.CharField(max_length=20)

    def available(self) -> int:
        return members.count_available(self.folder.path, self.universe.identity.path)

    def members(self, size: Size, shown: Shown) -> pl.DataFrame:
        return members.top(self.folder.path, self.universe.identity.path, size, shown)

    def report(self, shown: Shown = "hashes") -> Summary:
        """What the audience's page shows. Its people are looked up now, so that later opt-outs are left out."""
        report = json.loads((self.folder.path / "report.json").read_text())
        reasons, first = report.pop("reasons"), self.members(Size(people=PREVIEW), shown).to_dicts()
        for person in first:
            person["reasons"] = reasons.get(str(person.pop("key")), [])
        return {"rows": self.seed_match["rows"], "matched": self.seed_match["matched"], **report, "preview": first}
