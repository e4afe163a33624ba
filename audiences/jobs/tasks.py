"""The one Celery task. A message only says "look at this job", so a lost or repeated one does no harm."""

import logging

from celery import Task, shared_task
from django.db import connection
from django.db.models import F
from kombu.exceptions import OperationalError

from audiences.jobs.attempt import DATABASE_AWAY
from audiences.jobs.kinds import KINDS
from audiences.jobs.models import Job
from audiences.jobs.runner import run_job

logger = logging.getLogger(__name__)


@shared_task(bind=True, name="lookalike.look_at_job")
def look_at_job(task: Task, job_id: int) -> None:
    """Then at the rest of the queue, whose messages may be lost, or held by a worker that is busy."""
    kinds = [name for name, kind in KINDS.items() if kind.queue == task.request.delivery_info["routing_key"]]
    waiting = Job.objects.filter(status=Job.Status.QUEUED, foreground=False, kind__in=kinds)
    try:
        run_job(job_id, worker=task.request.hostname)
        while job := waiting.order_by(F("parent").asc(nulls_last=True), "pk").first():
            run_job(job.pk, worker=task.request.hostname)
    except DATABASE_AWAY as error:
        logger.warning("The database went away (%s). The job in hand will be sent again.", str(error).strip())
    finally:
        connection.close()


def send_nudge(job: Job) -> None:
    try:
        look_at_job.apply_async([job.pk], queue=job.queue)
    except OperationalError as error:
        logger.warning("The broker cannot be reached (%s). Job %s waits for it.", error, job.pk)
        Job.objects.filter(pk=job.pk, status=Job.Status.QUEUED).update(stage=Job.WAITING_FOR_BROKER)
