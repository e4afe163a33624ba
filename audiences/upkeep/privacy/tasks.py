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
from workers.core.wording import counted
from workers.privacy.stages import APPLY_OPT_OUTS, ERASE, EraseInput, EraseResult, OptOutInput, OptOutResult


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
        job.outcome = _opt_out_outcome(done, reverse)
        audit(job.account, "opted in" if reverse else "opted out", _match_counts(done), universe)
    _tell_backups(job)


def _match_counts(done: OptOutResult) -> str:
    counts = f"{counted(done['matched'], 'customer')}; {counted(done['unmatched'], 'row')} matched nobody"
    if done["unmatched"]:
        return f"{counts} (remembered for later loads)"
    return counts


def _opt_out_outcome(done: OptOutResult, reverse: bool) -> str:
    if not reverse:
        return f"Opted out: {_match_counts(done)}. Exports shows where removals are due."
    sentences = [f"Opted back in: {_match_counts(done)}."]
    if done["ambiguous"]:
        sentences.append(
            f"Not opted in: {counted(done['ambiguous'], 'customer')}, since their rows name several people."
            " List them by id or e-mail."
        )
    if done["still_out"]:
        sentences.append(
            f"Still opted out: {counted(done['still_out'], 'customer')}, since someone else with their address"
            " has refused. Look the address up to see who."
        )
    return " ".join(sentences)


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
        job.outcome = _erasure_outcome(output.result, erasure)
        audit(job.account, "forgot", counted(output.result["people"], "user"), universe)
    erasure.clear_logs()  # Again, for what was being written meanwhile.
    _tell_backups(job)
    tidy_this_machine()
    delete_folders(unused_folders())
    if connection.vendor == "sqlite":  # Its write-ahead log still holds the erased details.
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _erasure_outcome(done: EraseResult, erasure: Erasure) -> str:
    sentences = [f"Customers erased: {done['people']:,}. No later load will bring them back."]
    if done["unknown"]:
        sentences.append(f"{counted(done['unknown'], 'line')} matched nobody; only e-mails among them are kept out.")
    if erasure.hashes:
        sentences.append("Exports shows where removals are due.")
    if len(erasure.sent) > len(erasure.hashes):
        sentences.append("They were in CSV or Parquet downloads: replace the copies of those.")
    return " ".join(sentences)


def _tell_backups(job: Job) -> None:
    if missed := tell_backups():
        outcome = f"{job.outcome} {counted(len(missed), 'backup')} could not be told from this machine."
        Job.objects.filter(pk=job.pk).update(outcome=outcome)


def _restart_others(job: Job) -> None:
    """Queue the universe's other running jobs again, since they may be reading files that are about to be deleted."""
    others = Job.objects.filter(universe=job.universe, foreground=False).exclude(pk=job.pk)
    others.exclude(parent=None).delete()
    for other in list(others.filter(status=Job.Status.RUNNING)):
        if others.filter(pk=other.pk, status=Job.Status.RUNNING).update(status=Job.Status.QUEUED):
            other.nudge()
