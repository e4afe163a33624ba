"""The jobs that apply opt-outs and forget people."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet

from audiences.backups.ledger import tell_backups
from audiences.jobs.attempt import Attempt
from audiences.jobs.tidy import delete_folders, unused_folders
from audiences.models import (
    Audience,
    AuditEntry,
    Backtest,
    Experiment,
    Export,
    Folder,
    Job,
    Seed,
    Universe,
    UnmatchedRows,
    Version,
)
from audiences.privacy.models import audit
from audiences.ranking import logs
from audiences.seeds.tasks import keep_unmatched
from audiences.universes.identity import again_if_overtaken, swap_identity
from workers.manifest import read_manifest
from workers.reading.layout import counted
from workers.tables.directory import directory


@again_if_overtaken
def opt_out(attempt: Attempt) -> None:
    universe, reverse = attempt.job.universe, attempt.job.arguments["reverse"]
    assert universe
    files = {"file": attempt.file("people"), "identity": universe.identity.path}
    out = attempt.compute(
        "Applying opt-outs", "workers.privacy.opt_outs:apply_opt_outs", 1, True, reverse=reverse, **files
    )
    done, identity = read_manifest(out), attempt.store(out / "identity")
    keep_unmatched(attempt, "people", out)
    with attempt.finishing() as job:
        swap_identity(universe, identity)
        said = f"{counted(done['matched'], 'user')}; {counted(done['unmatched'], 'row')} matched nobody"
        said += f" ({counted(done['remembered'], 'e-mail')} remembered for later loads)" if done["remembered"] else ""
        job.outcome = (
            f"Opted back in: {said}." if reverse else f"Opted out: {said}. Exports shows where removals are due."
        )
        audit(job.account, "opted in" if reverse else "opted out", said, universe)


class Erasure:
    """What a universe holds that can name a person, and the same without them."""

    def __init__(self, universe: Universe) -> None:
        self.universe, self.versions = universe, list(universe.versions.all())

    def inputs(self) -> dict[str, Any]:
        return {"identity": self.universe.identity.path, "versions": [version.folder.path for version in self.versions]}

    def store(self, out: Path, store: Callable[[Path], Folder]) -> None:
        self.done, self.identity = read_manifest(out), store(out / "identity")
        self.erased = [store(out / f"version-{number}") for number in range(len(self.versions))]

    def apply(self) -> None:
        swap_identity(self.universe, self.identity)
        for version, folder in zip(self.versions, self.erased, strict=True):
            Version.objects.filter(pk=version.pk).update(folder=folder)
        _drop_uploads(self.universe)
        self.clear_logs()
        if self.done["pattern"]:
            _blank_mentions(self.universe, re.compile(self.done["pattern"]))

    def clear_logs(self) -> None:
        logs.erase(self.universe, directory(self.identity.path).forgotten)


@again_if_overtaken
def forget(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    erasure, file = Erasure(universe), attempt.file("people")
    assert file
    asked = {"file": file, "visitors": logs.logged_among(universe, file.read_text("utf-8").splitlines())}
    out = attempt.compute("Erasing", "workers.privacy.erasure:erase", 1, True, **asked, **erasure.inputs())
    erasure.store(out, attempt.store)
    with attempt.finishing() as job:
        erasure.apply()
        _restart_others(job)
        done = erasure.done
        job.outcome = f"Users erased: {done['people']:,}. No later load will bring them back."
        if done["unknown"]:
            job.outcome += f" {counted(done['unknown'], 'line')} matched no user; only e-mails among them are kept out."
        audit(job.account, "forgot", counted(done["people"], "user"), universe)
    erasure.clear_logs()  # Again, for what was being written meanwhile.
    if missed := tell_backups():
        outcome = f"{job.outcome} {counted(len(missed), 'backup')} could not be told from this machine."
        Job.objects.filter(pk=job.pk).update(outcome=outcome)
    delete_folders(unused_folders())
    if connection.vendor == "sqlite":  # Its log still holds the pages as they were.
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _restart_others(job: Job) -> None:
    """They may be reading files that are about to be deleted."""
    others = Job.objects.filter(universe=job.universe, foreground=False).exclude(pk=job.pk)
    others.exclude(parent=None).delete()
    for other in list(others.filter(status=Job.Status.RUNNING)):
        if others.filter(pk=other.pk, status=Job.Status.RUNNING).update(status=Job.Status.QUEUED):
            other.nudge()


def _jobs_of(universe: Universe) -> QuerySet[Job]:
    """With the tries that came before it was first loaded."""
    return Job.objects.filter(Q(universe=universe) | Q(universe=None, arguments__name=universe.name))


def _drop_uploads(universe: Universe) -> None:
    """Any of them may name the person. Those of jobs under way go when these end."""
    ended = _jobs_of(universe).exclude(status__in=Job.ACTIVE)
    Job.uploads.through.objects.filter(job__in=ended).delete()
    ended.filter(status=Job.Status.WAITING).update(status=Job.Status.CANCELLED, question={})
    Seed.objects.filter(universe=universe).update(upload=None, unmatched=None)
    universe.versions.update(upload=None)
    UnmatchedRows.objects.filter(job__universe=universe).delete()


def _blank_mentions(universe: Universe, details: re.Pattern[str]) -> None:
    """Messages quote cells, and people name things after people."""
    texts: list[tuple[QuerySet[Any], list[str]]] = [
        (_jobs_of(universe), ["title", "log", "error", "traceback"]),
        (AuditEntry.objects.filter(universe=universe.name), ["what"]),
        *(
            (model.objects.filter(universe=universe), ["name"])
            for model in (Seed, Audience, Backtest, Export, Experiment)
        ),
    ]
    for records, fields in texts:
        for pk, *values in list(records.values_list("pk", *fields)):
            if details.search("\n".join(values)):
                records.filter(pk=pk).update(
                    **{n: details.sub("…", text) for n, text in zip(fields, values, strict=True)}
                )
    for pk, arguments in list(universe.jobs.exclude(kind="load").values_list("pk", "arguments")):
        # Only what came from a file's name; the rest must stay fit for a retry.
        named = {key: details.sub("…", arguments[key]) for key in arguments.keys() & {"name"}}
        paths = {role: details.sub("…", path) for role, path in arguments.get("paths", {}).items()}
        if (blank := arguments | named | ({"paths": paths} if paths else {})) != arguments:
            Job.objects.filter(pk=pk).update(arguments=blank)
