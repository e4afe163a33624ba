"""The job that loads a universe."""

from pathlib import Path
from typing import Any

from audiences.jobs.attempt import Attempt, Question
from audiences.jobs.submit import submit
from audiences.models import Grant, Job, Universe, Version
from audiences.universes.identity import again_if_overtaken, swap_identity
from workers.errors import BadInput
from workers.manifest import read_manifest
from workers.reading import bucket
from workers.tables.version import shrinkage


@again_if_overtaken
def load(attempt: Attempt) -> None:
    source = _source(attempt)
    job, known, arguments = attempt.job, attempt.job.universe, attempt.job.arguments
    mode, previous = arguments.get("mode", "replace"), known.latest_version if known else None
    if known and mode != "append" and known.jobs.filter(kind="load", status=Job.Status.DONE, pk__gt=job.pk).exists():
        raise BadInput("A later upload has been loaded in the meantime, and this older one must not replace it.")
    saved, answers = known.recipe if known else {}, arguments.get("recipe", {})
    merged = {name: {**saved.get(name, {}), **answers.get(name, {})} for name in ("mapping", "consent")}
    out = attempt.compute(
        "Reading tables",
        "workers.tables.load:load_universe",
        until=0.95,
        light=True,
        source=source,
        recipe={**saved, **answers, **merged},
        identity=known.identity.path if known else None,
        previous=previous.folder.path if previous else None,
        mode=mode,
        ask=arguments.get("ask", ""),
        may_query=job.foreground or bool(job.account and job.account.is_admin),
    )
    summary = read_manifest(out)
    if "question" in summary:
        raise Question(summary["question"])
    if previous and not arguments.get("approved") and (smaller := shrinkage(previous.folder.summary, summary)):
        if job.foreground:
            raise BadInput(
                f"This is far smaller than the last version: {'; '.join(smaller)}. If it is right, add --approve."
            )
        raise Question({"smaller": smaller})

    identity, tables = attempt.store(out / "identity"), attempt.store(out)
    with attempt.finishing():
        if known:
            swap_identity(known, identity, recipe=summary["recipe"])
        universe = job.universe = known or _create_universe(job, {"identity": identity, "recipe": summary["recipe"]})
        Version.objects.create(universe=universe, number=previous.number + 1 if previous else 1, folder=tables)
        job.result_url = universe.get_absolute_url()
        if arguments.get("then_build"):
            submit("build", f"Build {universe}", job.account, universe, scheduled=arguments.get("scheduled", False))


def _source(attempt: Attempt) -> Path | str:
    if (address := attempt.job.arguments.get("paths", {}).get("tables", "")).startswith(bucket.SCHEME):
        return address
    return attempt.file("tables") or attempt.compute("Making up a shop", "workers.demo.shop:write_shop", 0.3) / "tables"


def _create_universe(job: Job, fields: dict[str, Any]) -> Universe:
    name, is_demo = job.arguments["name"], job.arguments.get("demo", False)
    universe, created = Universe.objects.get_or_create({**fields, "is_demo": is_demo}, name=name)
    if not created:
        raise BadInput(f"Another universe was named “{name}” in the meantime. Choose another name.")
    if job.team and job.team.can_add_universes:
        Grant.objects.create(team=job.team, universe=universe, **dict.fromkeys(Grant.RIGHTS, True))
    return universe
