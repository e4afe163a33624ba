"""The job that matches an uploaded list to a universe."""

from audiences.jobs.attempt import Attempt
from audiences.models import Folder, Seed
from audiences.seeds.models import made_by
from workers.tables.limits import MIN_SEED


def match(attempt: Attempt) -> None:
    people = match_file(attempt, "seed", until=1)
    assert people
    with attempt.finishing() as job:
        seed = Seed.objects.create(name=job.arguments["name"], folder=people, **made_by(job))
        job.result_url = seed.get_absolute_url()


def match_file(attempt: Attempt, role: str, until: float) -> Folder | None:
    file, universe = attempt.file(role), attempt.job.universe
    if not file or not universe:
        return None
    return attempt.stage(
        f"Matching the {role} list",
        "workers.tables.matching:match_list",
        until,
        light=True,
        file=file,
        identity=universe.identity.path,
        at_least=0 if role == "exclude" else MIN_SEED,
    )
