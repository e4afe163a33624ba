"""The jobs that make a seed: from an uploaded list, or by a rule."""

from pathlib import Path
from typing import Any

from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Folder, Job
from audiences.seeds.models import Seed, UnmatchedRows
from audiences.universes.models import made_by
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.reading.limits import MIN_SEED
from workers.seeds.stages import APPLY_RULE, MATCH_LIST, MatchInput, RuleInput


def match(attempt: Attempt) -> None:
    out = _match(attempt, "seed", attempt.required_file("seed"), until=1)
    unmatched = attempt.store(out / "unmatched")
    save_seed(attempt, attempt.store(out), upload=attempt.job.uploads.get(), unmatched=unmatched)


def match_again(attempt: Attempt) -> None:
    """Match a seed's file again, with its columns as a person has corrected them."""
    seeds = Seed.objects.filter(pk=attempt.job.arguments["seed"])
    seed = seeds.first()
    if not seed or not seed.upload:
        raise BadInput("The seed's file has been deleted. Upload it again.")
    out = _match(attempt, "seed", next(seed.upload.path.iterdir()), until=1, roles=attempt.job.arguments["roles"])
    unmatched = attempt.store(out / "unmatched")
    people = attempt.store(out)
    with attempt.finishing() as job:
        seeds.update(unmatched=unmatched)
        if current := seeds.first():
            current.replace_people(people)
        job.result_url = seed.get_absolute_url()


def apply_rule(attempt: Attempt) -> None:
    rule = dict(attempt.job.arguments)
    people = run_rule(attempt, rule, until=1)
    save_seed(attempt, people, rule=rule)


def run_rule(attempt: Attempt, rule: dict[str, Any], until: float) -> Folder:
    assert attempt.job.universe
    records = attempt.job.universe.records(attempt.job.universe.serving_build().version)
    return attempt.run_and_store(APPLY_RULE, RuleInput(records, rule["rule"], rule["answers"]), until)


def save_seed(attempt: Attempt, people: Folder, **fields: Any) -> None:
    with attempt.finishing() as job:
        job.result_url = _new_seed(job, people, **fields).get_absolute_url()


def find_people(attempt: Attempt, until: float) -> Folder:
    """The folder of the job's seed: picked by its rule, matched earlier, or matched now from a command's file."""
    if rule := attempt.job.arguments.get("rule"):
        return run_rule(attempt, rule, until)
    seed = Seed.objects.filter(pk=attempt.job.arguments.get("seed")).first()
    if seed:
        return seed.folder
    if people := match_file(attempt, "seed", until):
        return people
    raise BadInput("The seed has been deleted. Upload it again.")


def seed_of(job: Job, people: Folder) -> Seed | None:
    """The job's seed, or None if it was deleted.

    A command's is created only now, so that a failure leaves none behind.
    """
    if "seed" in job.arguments:
        return Seed.objects.filter(pk=job.arguments["seed"]).first()
    return _new_seed(job, people, rule=job.arguments.get("rule", {}))


def _new_seed(job: Job, people: Folder, **fields: Any) -> Seed:
    name = people.summary["rule"][:100] if fields.get("rule") else job.arguments["name"]
    return Seed.objects.create(name=name, folder=people, **fields, **made_by(job))


def match_file(attempt: Attempt, role: str, until: float) -> Folder | None:
    """Match the job's file of this role to users, and store the result. None if the job has no such file."""
    if not (file := attempt.file(role)):
        return None
    out = _match(attempt, role, file, until)
    keep_unmatched(attempt, role, out)
    return attempt.store(out)


def keep_unmatched(attempt: Attempt, role: str, out: Path) -> None:
    """Offer the rows of a matched list that named nobody, on the job's page."""
    if read_manifest(out)["unmatched"]:
        folder = attempt.store(out / "unmatched")
        with attempt.fenced():
            UnmatchedRows.objects.update_or_create({"folder": folder}, job=attempt.job, role=role)


def _match(attempt: Attempt, role: str, file: Path, until: float, roles: list[str] | None = None) -> Path:
    assert attempt.job.universe
    at_least = 0 if role in ("exclude", "users") else MIN_SEED
    given = MatchInput(file, attempt.job.universe.identity.location, at_least, roles)
    return attempt.run(MATCH_LIST, given, until, title=f"Matching the {role} list").path
