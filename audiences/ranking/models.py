import zlib
from collections.abc import Iterable

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from audiences.jobs.models import Folder, Job
from audiences.proof.models import new_salt
from audiences.universes.models import Universe
from workers.rankers import LOGGED, TITLES


class Ranker(models.Model):
    """It is the universe's, not a team's, since the universe serves one at a time."""

    universe = models.ForeignKey(Universe, models.CASCADE, related_name="rankers")
    model = models.CharField(max_length=20)
    options = models.JSONField(default=dict, blank=True)
    folder = models.ForeignKey(Folder, models.PROTECT, related_name="rankers")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, blank=True)
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return f"{TITLES[self.model]}, no. {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("ranker", args=[self.pk])

    @classmethod
    def promoted(cls, universe: Universe) -> "Ranker | None":
        latest = universe.promotions.select_related("ranker__folder").first()
        return latest.ranker if latest else None

    @classmethod
    def previous(cls, universe: Universe) -> "Ranker | None":
        """The one that rolling back would serve."""
        earlier = universe.promotions.exclude(ranker=cls.promoted(universe)).first()
        return earlier.ranker if earlier else None

    def is_serving(self) -> bool:
        return Ranker.promoted(self.universe) == self or self.challenged.filter(ended_at=None).exists()


class Promotion(models.Model):
    """The latest one serves. Rolling back deletes it."""

    universe = models.ForeignKey(Universe, models.CASCADE, related_name="promotions")
    ranker = models.ForeignKey(Ranker, models.CASCADE, related_name="promotions")

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return f"Promotion of {self.ranker}"


class Trial(models.Model):
    """An A/B test: a share of the users get the challenger, and the rest the ranker that was serving."""

    universe = models.ForeignKey(Universe, models.CASCADE, related_name="trials")
    champion = models.ForeignKey(Ranker, models.SET_NULL, null=True, blank=True, related_name="defended")
    challenger = models.ForeignKey(Ranker, models.SET_NULL, null=True, blank=True, related_name="challenged")
    # A result outlives its rankers.
    champion_name = models.CharField(max_length=60)
    challenger_name = models.CharField(max_length=60)
    share = models.FloatField()
    salt = models.BigIntegerField(default=new_salt)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)
    # Fixed at its end, since the logs that it rests on expire.
    result = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ("-pk",)
        constraints = (
            models.UniqueConstraint(
                fields=("universe",), condition=models.Q(ended_at=None), name="one_trial_at_a_time"
            ),
        )

    def __str__(self) -> str:
        return f"{self.challenger_name} against {self.champion_name}"

    @property
    def champion_share(self) -> float:
        return 1 - self.share


class Logged(models.Model):
    universe = models.ForeignKey(Universe, models.CASCADE, db_index=False)
    # A keyed hash of the user's id, which a newcomer has too.
    person = models.CharField(max_length=64)
    at = models.DateTimeField()
    request_id = models.CharField(max_length=64, blank=True, db_index=True)
    context = models.JSONField(default=dict)
    received_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True
        indexes = (models.Index(fields=("universe", "person", "at"), name="%(class)s_by_person"),)


class LiveEvent(Logged):
    item_id = models.CharField(max_length=200)
    event = models.CharField(max_length=60)
    dwell_seconds = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.event} of {self.item_id}"


class Served(Logged):
    """One scoring request: its best items, and their dense features as float32."""

    ranker = models.ForeignKey(Ranker, models.SET_NULL, null=True, blank=True)
    trial = models.ForeignKey(Trial, models.SET_NULL, null=True, blank=True)
    items = models.JSONField(default=list)
    features = models.BinaryField()
    # The `checksums` of the request's other items. Null where an earlier release logged it.
    other_items = models.BinaryField(null=True)

    def __str__(self) -> str:
        return self.request_id

    def held(self, item_id: str) -> bool:
        if item_id in self.items:
            return True
        if self.other_items is None:
            return len(self.items) >= LOGGED
        others = bytes(self.other_items)
        return checksums([item_id]) in (others[start : start + 4] for start in range(0, len(others), 4))


def checksums(item_ids: Iterable[str]) -> bytes:
    """Four bytes each, since a request may hold a thousand ids."""
    return b"".join(zlib.crc32(item_id.encode()).to_bytes(4) for item_id in item_ids)
