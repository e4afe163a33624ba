"""The job that runs a backtest."""

from datetime import date

from audiences.backtests.models import Backtest
from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import location_of
from audiences.seeds.tasks import find_people, seed_of
from audiences.universes.history import history_of
from audiences.universes.models import made_by
from audiences.universes.vectors import make_vectors
from workers.core.errors import BadInput
from workers.expansion.stages import BACKTEST, BacktestInput
from workers.universe.settings import Settings


def backtest(attempt: Attempt) -> None:
    universe = attempt.job.universe
    after = attempt.job.arguments.get("after")
    assert universe
    build = universe.serving_build()
    people = find_people(attempt, until=0.05)
    vectors = build.folder
    history = None
    if after:
        if not build.version.has_timestamps():
            raise BadInput(f"No table of {universe} has timestamps, so it cannot be wound back. Leave the date out.")
        settings = Settings(**build.settings | build.version.universe.policy.as_settings())
        day = date.fromisoformat(after)
        vectors = make_vectors(attempt, build.version, settings, until=0.85, before=after, profiles_before=day).fused
        history = history_of(attempt, build.version, until=0.9)
    given = BacktestInput(vectors.location, people.location, after, location_of(history))
    result = attempt.run_and_store(BACKTEST, given, until=1)
    with attempt.finishing() as job:
        made = Backtest.objects.create(name=job.title[:120], seed=seed_of(job, people), folder=result, **made_by(job))
        job.result_url = made.get_absolute_url()


def kind_of_backtest(after: object) -> str:
    """The kind of job to submit. A dated backtest builds vectors of its own, so it goes on the builds' queue."""
    return "dated-backtest" if after else "backtest"
