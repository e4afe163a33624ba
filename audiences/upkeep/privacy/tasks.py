"""The jobs that apply opt-outs and forget people."""

from django.db import connection

from audiences.core.audit import audit
from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Job
from audiences.core.jobs.tidy import delete_folders, tidy_this_machine, unused_folders
from audiences.seeds.tasks import keep_unmatched
from audiences.universes.identity import again_if_overtaken, swap_identity
from audiences.upkeep.backups.ledger import tell_backups
from audiences.upkeep.erasure import Erasure, logged_among
from workers.privacy.stages import APPLY_OPT_OUTS, ERASE, EraseInput, OptOutInput
from workers.reading.layout import counted


@again_if_overtaken
def opt_out(attempt: Attempt) -> None:
    universe = attempt.job.universe
    reverse = attempt.job.arguments["reverse"]
    assert universe
    given = OptOutInput(attempt.required_file("people"), universe.identity.location, reverse)
    output = attempt.run(APPLY_OPT_OUTS, given, until=1)
    done = output.result
    identity = attempt.store(output.path / "identity")
    keep_unmatched(attempt, "people", output.path)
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
    erasure = Erasure(universe)
    file = attempt.required_file("people")
    visitors = logged_among(universe, file.read_text("utf-8").splitlines())
    given = EraseInput(erasure.holdings(), file, visitors, confirmed=attempt.job.arguments.get("confirmed", 0))
    output = attempt.run(ERASE, given, until=1)
    erasure.store(output.path, attempt.store)
    with attempt.finishing() as job:
        erasure.apply()
        _restart_others(job)
        done = output.result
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
