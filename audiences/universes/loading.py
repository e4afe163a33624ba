"""The job that loads a universe."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from audiences.accounts.auditing import acting_as
from audiences.backups.ledger import tell_backups
from audiences.jobs.attempt import Attempt
from audiences.jobs.submit import submit
from audiences.models import Grant, Job, Universe, Version
from audiences.universes.identity import again_if_overtaken, swap_identity
from audiences.universes.questions import ask, recipe_so_far
from workers.errors import BadInput
from workers.manifest import read_manifest
from workers.reading import bucket


@again_if_overtaken
def load(attempt: Attempt) -> None:
    source = _source(attempt)
    job = attempt.job
    known = job.universe
    mode = job.arguments.get("mode", "replace")
    previous = _previous(job)
    out = attempt.compute(
        "Reading tables",
        "workers.tables.load:load_universe",
        until=0.95,
        light=True,
        source=source,
        recipe=asdict(recipe_so_far(job)),
        identity=known.identity.path if known else None,
        previous=previous.folder.path if previous else None,
        mode=mode,
        ask=job.arguments.get("ask", ""),
        approved=bool(job.arguments.get("approved")),
        may_query=job.foreground or bool(job.account and job.account.is_admin),
    )
    summary = read_manifest(out)
    if "question" in summary:
        _apply_sure_refusals(attempt, out)
        ask(attempt, out, summary["question"])

    identity = attempt.store(out / "identity")
    tables = attempt.store(out)
    with attempt.finishing():
        if known:
            swap_identity(known, identity, recipe=summary["recipe"])
        universe = job.universe = known or _create_universe(job, {"identity": identity, "recipe": summary["recipe"]})
        universe.versions.update(upload=None)
        Version.objects.create(
            universe=universe,
            number=known.latest_version.number + 1 if known else 1,
            folder=tables,
            upload=job.uploads.filter(key=job.arguments.get("uploads", {}).get("tables")).first(),
            loaded={"mode": mode, "after": previous and previous.pk, "team": job.team_id},
        )
        if not universe.currency and (currency := summary["receipt"]["currency"]):
            with suppress(BadInput):
                universe.change_settings({"currency": currency})
        job.result_url = universe.get_absolute_url()
        if job.arguments.get("then_build"):
            scheduled = job.arguments.get("scheduled", False)
            submit("build", f"Build {universe}", job.account, universe, on_behalf_of=job, scheduled=scheduled)
    tell_backups()


def _previous(job: Job) -> Version | None:
    """A correction builds on the version that its upload first came after."""
    if not (universe := job.universe):
        return None
    is_overtaken = universe.jobs.filter(kind="load", status=Job.Status.DONE, pk__gt=job.pk).exists()
    if is_overtaken and (job.arguments.get("mode") != "append" or "after" in job.arguments):
        raise BadInput("A later upload has been loaded in the meantime, and this older one must not replace it.")
    if job.arguments.get("after", 0) is None:
        return None
    return universe.versions.filter(pk=job.arguments.get("after")).first() or universe.latest_version


def _apply_sure_refusals(attempt: Attempt, out: Path) -> None:
    """Refusals that are beyond doubt do not wait for the answer."""
    job = attempt.job
    if job.universe and (out / "refusals").exists():
        refusals = attempt.store(out / "refusals")
        with attempt.fenced():
            swap_identity(job.universe, refusals)
        tell_backups()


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
        with acting_as(lambda: job.account):
            Grant.objects.create(team=job.team, universe=universe, **dict.fromkeys(Grant.RIGHTS, True))
    return universe
