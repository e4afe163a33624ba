"""A universe's customers, as segments and pages read them."""

from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Folder
from audiences.universes.history import prepared_history
from audiences.universes.models import Universe, Version
from workers.core.manifest import Summary
from workers.seeds.records import Records
from workers.segments.customers import Customers
from workers.segments.overview.overview import read_overview
from workers.segments.stages import SUM_UP_CUSTOMERS, SumUpInput
from workers.universe.sensitive.policy import Policy


def sum_up(attempt: Attempt, tables: Folder, identity: Folder, policy: Policy) -> Folder:
    """The last step of a load. It spares pages a pass over all the events."""
    given = SumUpInput(Records(tables.location, **policy.as_settings()), identity.location)
    return attempt.run_and_store(SUM_UP_CUSTOMERS, given, until=1)


def summed_up(universe: Universe, version: Version) -> Folder | None:
    """What the load summed up, unless what is sensitive has changed since."""
    folder = version.customers
    return folder if folder and folder.summary["policy_digest"] == universe.policy.digest() else None


def customers_of(universe: Universe) -> Customers:
    """Those of the latest version, built or not."""
    version = universe.latest_version
    summed = summed_up(universe, version)
    history = prepared_history(universe, version)
    return Customers(
        records=universe.records(version),
        identity=universe.identity.path,
        summed_up=summed.path if summed else None,
        history=history.path if history else None,
    )


def overview_of(universe: Universe) -> Summary:
    """The figures that the universe's page opens with, from the latest version."""
    version = universe.latest_version
    summed = summed_up(universe, version)
    figures = read_overview(universe.records(version), universe.identity.path, summed.path if summed else None)
    return {**figures, "currency": universe.currency or None}
