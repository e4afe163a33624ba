import secrets

import polars as pl
from django.db import models
from django.urls import reverse
from django.utils import timezone

from audiences.expansions.models import Audience
from audiences.seeds.models import TeamWork
from audiences.universes.models import Universe
from workers.exports.lift import in_control
from workers.exports.members import persons_of
from workers.reading.values import looked_up


def new_salt() -> int:
    return secrets.randbits(62)


class Experiment(models.Model):
    """A control group, held back from every export of one audience until the test ends."""

    name = models.CharField(max_length=120)
    audience = models.ForeignKey(Audience, models.SET_NULL, null=True, blank=True, related_name="experiments")
    universe = models.ForeignKey(Universe, models.CASCADE)
    team = models.ForeignKey("audiences.Team", models.SET_NULL, null=True, blank=True)
    # Only exports of this size join the test. Any other just leaves its control group out.
    size = models.CharField(max_length=20)
    control_share = models.FloatField()
    salt = models.BigIntegerField(default=new_salt)
    created_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField()
    result = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("experiment", args=[self.pk])

    @classmethod
    def running(cls) -> "models.QuerySet[Experiment]":
        return cls.objects.filter(ends_at__gt=timezone.now())

    @property
    def is_running(self) -> bool:
        return self.ends_at > timezone.now()

    def assigned(self) -> pl.DataFrame:
        """Everyone in any of its exports: `key`, and whether they are `control`."""
        sides = [export.people().select("key", "control") for export in self.exports.select_related("folder")]
        return pl.concat([pl.DataFrame(schema={"key": pl.UInt32, "control": pl.Boolean}), *sides]).drop_nulls().unique()

    @classmethod
    def held_back(cls, owner: TeamWork, besides: "Experiment | None" = None) -> pl.DataFrame:
        """The keys of the control groups of the team's running tests."""
        tests = [test for test in cls.running().filter(universe=owner.universe, team=owner.team) if test != besides]
        groups = [test.assigned().filter("control").select("key") for test in tests]
        return pl.concat([pl.DataFrame(schema={"key": pl.UInt32}), *groups])

    def sides(self, people: pl.DataFrame) -> pl.Series:
        """Whether each is in the control group. A person keeps the side that any of their ids has had."""
        identity = self.universe.identity.path
        persons = persons_of(people, identity)
        drawn = in_control(persons, self.salt, self.control_share)
        if not self.pk:
            return drawn
        assigned = self.assigned()
        earlier = assigned.group_by(persons_of(assigned, identity)).agg(pl.any("control"))
        return looked_up(persons, earlier["person"], earlier["control"]).fill_null(drawn).alias("control")

    def end(self) -> None:
        Experiment.running().filter(pk=self.pk).update(ends_at=timezone.now())
