"""Claim a job, run its handler, and record how it ended."""

import traceback
from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Coalesce, Now

from audiences.core import storage
from audiences.core.jobs.attempt import DATABASE_AWAY, Attempt, Question, Watcher
from audiences.core.jobs.kinds import KINDS
from audiences.core.jobs.models import Job
from audiences.core.jobs.process import RETRY_ADVICE, Crashed, Stopped, shortage
from workers.core.errors import BadInput


def claim(job_id: int, worker: str) -> Job | None:
    """Take a queued job, or return None. Of all workers that try, only one's UPDATE finds it still queued."""
    with transaction.atomic():
        won = Job.objects.filter(pk=job_id, status=Job.Status.QUEUED).update(
            status=Job.Status.RUNNING,
            attempt=F("attempt") + 1,
            worker=worker,
            touched_at=Now(),
            started_at=Coalesce("started_at", Now()),
        )
        return Job.objects.get(pk=job_id) if won else None


def run_job(job_id: int, worker: str, watcher: Watcher | None = None) -> None:
    """Claim a job and run its handler, which ends by saving what it made inside `attempt.finishing()`.

    If the database stays away, that error is raised and the job is left to lapse, for the sweep to send again.
    """
    job = claim(job_id, worker)
    if not job:
        return
    attempt = Attempt(job, watcher)
    with suppress(Stopped):
        try:
            with attempt:
                attempt.log(f"Attempt {job.attempt} started")
                attempt.patiently(lambda: KINDS[job.kind].handler(attempt))
        except (Stopped, KeyboardInterrupt):
            attempt.end(Job.Status.CANCELLED)
        except Question as question:
            attempt.end(Job.Status.WAITING, question=question.args[0])
        except BadInput as error:
            attempt.end(Job.Status.FAILED, error=str(error))
        except Crashed as crash:
            attempt.end(Job.Status.ERRORED, error=str(crash), traceback=crash.output)
        except storage.Unreachable as error:
            attempt.end(Job.Status.ERRORED, error=f"{error} {RETRY_ADVICE}", traceback=traceback.format_exc())
        except DATABASE_AWAY:
            raise
        except Exception as error:
            details = traceback.format_exc()
            attempt.end(Job.Status.ERRORED, error=_message_for(error, details), traceback=details)


def _message_for(error: Exception, details: str) -> str:
    """What a job's owner is told of an unexpected error, whose traceback is `details`."""
    if lack := shortage(details, settings.HOME):
        return f"This job {lack}. {RETRY_ADVICE}"
    return f"Something went wrong inside Lookalike ({type(error).__name__}). An admin can see the details."
