"""Who may be in an audience of any kind: its exclusions and filters, as the stages that rank take them."""

from typing import Any

from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Folder, location_of
from audiences.expansions.models import Audience
from audiences.expansions.segment_rules import SegmentSource, find_segment
from audiences.universes.models import Version
from workers.core.errors import BadInput
from workers.expansion.stages import Filters, WhoIsListed


def who_is_listed(attempt: Attempt, audience: Audience, version: Version, excluded: list[Folder]) -> WhoIsListed:
    """`excluded` are lists of people. The segments that it leaves out, or is limited to, are worked out afresh."""
    options = audience.options
    countries = options.get("countries") or []
    active_days = options.get("active_days")
    if left_out := options.get("excluded_segments"):
        excluded = [*excluded, _people(attempt, audience, {"any": _memberships(left_out)})]
    outside = None
    if limited_to := options.get("only_segments"):
        outside = _people(attempt, audience, {"not": {"all": _memberships(limited_to)}})
    return WhoIsListed(
        size=audience.size,
        exclude=location_of(audience.exclude),
        excluded_seeds=[people.location for people in excluded],
        filters=Filters(version.folder.location, countries, active_days) if countries or active_days else None,
        outside_segments=location_of(outside),
    )


def _memberships(segment_ids: list[int]) -> list[dict[str, Any]]:
    return [{"in_audience": number} for number in segment_ids]


def _people(attempt: Attempt, audience: Audience, rule: dict[str, Any]) -> Folder:
    source = SegmentSource.of(audience.universe, audience.team_id, rule)
    if audience.options.get("restricted") and (protected := source.protected_name()):
        raise BadInput(f"An audience for housing, employment or credit may not go by “{protected}”, as a segment does.")
    return find_segment(attempt, source, until=attempt.progress)
