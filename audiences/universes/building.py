"""The job that builds a universe's user vectors."""

from audiences.core.accounts.models import Account
from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.universes import access
from audiences.universes.history import history_of
from audiences.universes.models import Build, Universe
from audiences.universes.signals import demo_built, scheduled_build_done
from audiences.universes.vectors import make_vectors
from workers.encoders import ENCODERS
from workers.universe.settings import Settings


def build(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    version = universe.latest_version
    settings = Settings(**universe.settings)
    vectors = make_vectors(attempt, version, settings, until=0.95)
    history = history_of(attempt, version, until=1)
    encoders = [
        {"name": name, "title": ENCODERS[name].title, "seconds": block.seconds, **block.summary}
        for name, block in vectors.blocks.items()
    ]
    with attempt.finishing() as job:
        is_new_demo = universe.is_demo and version.number == 1 and not universe.builds().exists()
        made = Build.objects.create(
            version=version, job=job, settings=universe.settings, folder=vectors.fused, encoders=encoders
        )
        made.blocks.set([*vectors.blocks.values(), *vectors.seen, *filter(None, [history])])
        # A slow build of an older version must not replace a newer one.
        newer = universe.builds().filter(version__number__gt=version.number)
        Universe.objects.filter(pk=universe.pk).exclude(build__in=newer).update(build=made)
        job.result_url = universe.get_absolute_url()
        if job.arguments.get("scheduled"):
            scheduled_build_done.send(Universe, universe=universe, job=job)
        if is_new_demo:
            demo_built.send(Universe, universe=universe, job=job)


def start_build(account: Account, universe: Universe) -> Job:
    """Submit a build, or return one that is already queued."""
    # A waiting build will read the latest version and settings anyway.
    waiting = access.jobs(account).filter(universe=universe, kind="build", status=Job.Status.QUEUED).first()
    return waiting or submit("build", f"Build {universe}", account, universe)
