import zlib
from collections.abc import Iterable

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from audiences.core.jobs.models import Folder, Job
from audiences.core.salts import new_salt
from audiences.serving.models import Logged
from audiences.universes.models import Universe
from workers.clicks import LOGGED, TITLES
from workers.core.errors import BadInput

CHECKSUM_BYTES = 4


class Ranker(models.Model):
    """A trained click model. It belongs to its universe and not to a team, since a universe serves one at a time."""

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

    def reason_to_keep(self) -> str:
        """Why it may not be deleted, or blank if it may."""
        if self.is_serving():
            return f"{self} is serving. Promote another, or end its test, first."
        return ""

    @classmethod
    def named(cls, universe: Universe, model: str | None) -> "Ranker":
        """The latest ranker of that model or, if no model is named, the one that serves."""
        ranker = universe.rankers.filter(model=model).first() if model else cls.promoted(universe)
        if not ranker:
            wanted = f"{model} ranker" if model else "ranker"
            raise BadInput(f"{universe} has no {wanted}. Train one first.")
        return ranker


class Promotion(models.Model):
    """A ranker was chosen to serve. A universe's latest promotion stands, and rolling back deletes it."""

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
        """Whether the request included this item."""
        if item_id in self.items:
            return True
        if self.other_items is None:  # Unknown, so any item passes if the list may have been cut short.
            return len(self.items) >= LOGGED
        packed = bytes(self.other_items)
        others = (packed[start : start + CHECKSUM_BYTES] for start in range(0, len(packed), CHECKSUM_BYTES))
        return checksums([item_id]) in others


def checksums(item_ids: Iterable[str]) -> bytes:
    """Each id's CRC-32, end to end. A request may hold a thousand ids, too many to log in full."""
    return b"".join(zlib.crc32(item_id.encode()).to_bytes(CHECKSUM_BYTES) for item_id in item_ids)
