from collections.abc import Iterator

import polars as pl
from django.db import models

from audiences.expansions.models import Audience
from audiences.proof.models import Experiment
from audiences.seeds.models import TeamWork
from workers.exports import members
from workers.exports.formats import FORMATS, render_files
from workers.exports.members import Shown


class Export(TeamWork):
    """Its folder fixes who it holds. Files are written at each download, less whoever has opted out by then."""

    audience = models.ForeignKey(Audience, models.SET_NULL, null=True, blank=True, related_name="exports")
    experiment = models.ForeignKey(Experiment, models.SET_NULL, null=True, blank=True, related_name="exports")
    format = models.CharField(max_length=20)
    contacts = models.BooleanField(default=False)

    @property
    def format_title(self) -> str:
        return FORMATS[self.format].title

    def people(self) -> pl.DataFrame:
        """With its control group. `control` is null for those who are in no test."""
        return pl.read_parquet(self.folder.path / "members.parquet")

    def current(self) -> pl.DataFrame:
        people = Experiment.without_controls(self._sent(), self, self.experiment)
        return members.contactable(people, self.universe.identity.path, FORMATS[self.format])

    def to_remove(self) -> pl.DataFrame:
        return members.opted_out(self._sent(), self.universe.identity.path).select("key")

    def has_removals(self) -> bool:
        return bool(members.count_opted_out(self.folder.path / "members.parquet", self.universe.identity.path))

    def _sent(self) -> pl.DataFrame:
        return self.people().filter(~pl.col("control").fill_null(False))

    def files(self, people: pl.DataFrame, ids: Shown) -> list[Iterator[bytes]]:
        form, identity = FORMATS[self.format], self.universe.identity.path
        shown: Shown = "contacts" if self.contacts or form.spell else "ids" if ids == "contacts" else ids
        return render_files(people, form, lambda chunk: members.named(chunk, identity, shown).drop("key"))
