"""What was known of a user and an item at some moment. Training and serving run this same code."""

from dataclasses import asdict, dataclass, field

from workers.universe.sensitive.policy import Mark, Policy

# Times are in milliseconds.
MINUTE = 60_000
HOUR = 3_600_000
DAY = 86_400_000
# By default, a pause longer than this ends a user's session.
SESSION_GAP_HOURS = 3
SESSION_GAP = SESSION_GAP_HOURS * HOUR


@dataclass(frozen=True)
class Options:
    # A feature sees only what happened this long before its impression.
    lag_minutes: float = 2
    session_gap_hours: float = SESSION_GAP_HOURS
    allow_sensitive: str = ""
    event_weights: dict[str, float] | None = None
    sensitive_marks: list[Mark] = field(default_factory=list)

    @property
    def policy(self) -> Policy:
        return Policy(self.allow_sensitive, self.sensitive_marks)

    def cache_key(self) -> object:
        return [asdict(self), self.policy.cache_key()]
