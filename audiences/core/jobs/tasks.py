"""The one Celery task. A message only says "look at this job", so a lost or repeated one does no harm."""

import logging

from celery import Task, shared_task
from django.db import connection
from django.db.models import F

from audiences.core.jobs.attempt import DATABASE_AWAY
from audiences.core.jobs.broker import TASK_NAME
from audiences.core.jobs.kinds import KINDS
from audiences.core.jobs.models import Job
from audiences.core.jobs.runner import run_job

logger = logging.getLogger(__name__)


@shared_task(bind=True, name=TASK_NAME)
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
