"""The jobs that apply opt-outs and forget people."""

from django.db import connection

from audiences.backups.ledger import tell_backups
from audiences.jobs.attempt import Attempt
from audiences.jobs.tidy import delete_folders, tidy_this_machine, unused_folders
from audiences.models import Job
from audiences.privacy.erasure import Erasure
from audiences.privacy.models import audit
from audiences.ranking import logs
from audiences.seeds.tasks import keep_unmatched
from audiences.universes.identity import again_if_overtaken, swap_identity
from workers.manifest import read_manifest
from workers.reading.layout import counted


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
        said += " (remembered for later loads)" if done["unmatched"] else ""
        job.outcome = (
            f"Opted back in: {said}." if reverse else f"Opted out: {said}. Exports shows where removals are due."
        )
        if done["ambiguous"]:
            job.outcome += (
                f" Not opted in: {counted(done['ambiguous'], 'user')}, since their rows name several people."
                " List them by id or e-mail."
            )
        if done["still_out"]:
            job.outcome += (
                f" Still opted out: {counted(done['still_out'], 'user')}, since someone else with their address"
                " has refused. Look the address up to see who."
            )
        audit(job.account, "opted in" if reverse else "opted out", said, universe)
    _tell_backups(job)


@again_if_overtaken
def forget(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    erasure, file = Erasure(universe), attempt.file("people")
    assert file
    asked = {
        "file": file,
        "visitors": logs.logged_among(universe, file.read_text("utf-8").splitlines()),
        "confirmed": attempt.job.arguments.get("confirmed", 0),
    }
    out = attempt.compute("Erasing", "workers.privacy.erasure:erase", 1, True, **asked, **erasure.inputs())
    erasure.store(out, attempt.store)
    with attempt.finishing() as job:
        erasure.apply()
        _restart_others(job)
        done = erasure.done
        job.outcome = f"Users erased: {done['people']:,}. No later load will bring them back."
        if done["unknown"]:
            job.outcome += f" {counted(done['unknown'], 'line')} matched no user; only e-mails among them are kept out."
        job.outcome += " Exports shows where removals are due." if erasure.hashes else ""
        if len(erasure.sent) > len(erasure.hashes):
            job.outcome += " They were in CSV or Parquet downloads: replace the copies of those."
        audit(job.account, "forgot", counted(done["people"], "user"), universe)
    erasure.clear_logs()  # Again, for what was being written meanwhile.
    _tell_backups(job)
    tidy_this_machine()
    delete_folders(unused_folders())
    if connection.vendor == "sqlite":  # Its log still holds the pages as they were.
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _tell_backups(job: Job) -> None:
    if missed := tell_backups():
        outcome = f"{job.outcome} {counted(len(missed), 'backup')} could not be told from this machine."
        Job.objects.filter(pk=job.pk).update(outcome=outcome)


def _restart_others(job: Job) -> None:
    """They may be reading files that are about to be deleted."""
    others = Job.objects.filter(universe=job.universe, foreground=False).exclude(pk=job.pk)
    others.exclude(parent=None).delete()
    for other in list(others.filter(status=Job.Status.RUNNING)):
        if others.filter(pk=other.pk, status=Job.Status.RUNNING).update(status=Job.Status.QUEUED):
            other.nudge()
