"""The stage that prepares a version's history. A build runs it, and whatever needs it later finds it done."""

from audiences.jobs.attempt import Attempt
from audiences.jobs.fan_out import Stage
from audiences.models import Folder, Universe, Version
from workers.tables.period import LOGS


def history_stage(universe: Universe, version: Version) -> Stage | None:
    """None where nothing has a time or an amount. It follows today's settings, even for an earlier build."""
    summary = version.folder.summary
    tables = summary["tables"]
    columns = {column["name"] for name in LOGS if name in tables for column in tables[name]["columns"]}
    if columns.isdisjoint({"timestamp", "value"}):
        return None
    settings = {
        "policy": universe.policy.as_settings(),
        "event_weights": universe.settings.get("event_weights", {}),
    }
    digests = [tables[name]["digest"] for name in (*LOGS, "items") if name in tables]
    return Stage(
        "Preparing the history",
        "workers.replay.prepared:prepare",
        [summary["members_digest"], digests, settings, universe.policy.cache_key()],
        {"version": version.folder, **settings},
    )


def history_of(attempt: Attempt, version: Version, until: float) -> Folder | None:
    assert attempt.job.universe
    stage = history_stage(attempt.job.universe, version)
    return stage.run(attempt, until) if stage else None
