"""The job that matches an uploaded list to a universe."""

from audiences.jobs.attempt import Attempt
from audiences.models import Folder, Job, Seed
from audiences.seeds.models import made_by
from workers.errors import BadInput
from workers.tables.limits import MIN_SEED


def match(attempt: Attempt) -> None:
    save_seed(attempt, find_people(attempt, until=1))


def save_seed(attempt: Attempt, people: Folder) -> None:
    with attempt.finishing() as job:
        job.result_url = _new_seed(job, people).get_absolute_url()


def find_people(attempt: Attempt, until: float) -> Folder:
    """The site names a seed that is already matched; an upload or a command brings its file."""
    seed = Seed.objects.filter(pk=attempt.job.arguments.get("seed")).first()
    if people := seed.folder if seed else match_file(attempt, "seed", until):
        return people
    raise BadInput("The seed has been deleted. Upload it again.")


def seed_of(job: Job, people: Folder) -> Seed | None:
    """A command's seed is saved only with its result, so that a refusal leaves nothing behind."""
    return Seed.objects.filter(pk=job.arguments["seed"]).first() if "seed" in job.arguments else _new_seed(job, people)


def _new_seed(job: Job, people: Folder) -> Seed:
    return Seed.objects.create(name=job.arguments["name"], folder=people, **made_by(job))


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
