"""What exports must do before a universe's people change."""

from typing import Any

from django.dispatch import receiver

from audiences.exports.models import Export
from audiences.universes.models import Universe
from audiences.universes.signals import identity_will_change


@receiver(identity_will_change)
def record_earlier_exports(universe: Universe, **signal: Any) -> None:
    """Record the details of exports that have no deliveries, before those details can change."""
    for export in Export.objects.filter(universe=universe, knows_what_it_sent=False):
        export.record_as_it_stands()
