"""Whom a live request is about."""

from dataclasses import dataclass
from datetime import datetime

from audiences.serving.contact_ids import ids_of, standard_spelling
from audiences.serving.live_events import events_of
from audiences.universes.models import Universe
from workers.features.log import Live
from workers.universe.directory import NOBODY, directory


@dataclass
class Visitor:
    """Whom a request is about. Someone forgotten, or hidden from the caller, is a stranger of whom nothing is kept."""

    # The keyed hash under which the logs know them.
    person: str
    # Their key in the identity table, or NOBODY.
    key: int
    events: list[Live]
    may_log: bool

    @classmethod
    def of(
        cls,
        universe: Universe,
        user_id: str,
        before: datetime | None = None,
        older_too: bool = False,
        hidden: bool = False,
    ) -> "Visitor":
        """Look a user up, with their live events from `before` that time. For `older_too`, see `events_of`."""
        people = directory(universe.identity.path)
        own_id = user_id if hidden else ids_of(universe, user_id)[0]
        person = people.person(own_id)
        if hidden or person in people.forgotten:
            return cls(person, NOBODY, events=[], may_log=False)
        key = people.key(own_id)
        events = events_of(universe, person, key, before, older_too)
        # What was logged under their e-mail or phone before it was known to be theirs.
        aliases = {people.person(user_id), people.person(standard_spelling(user_id))} - {person}
        for alias in sorted(aliases):
            events += events_of(universe, alias, key, before, older_too)
            events.sort(key=lambda event: event["time"])
        return cls(person, key, events, may_log=True)

    @property
    def is_known(self) -> bool:
        return self.key != NOBODY
