"""The one Celery task. A message only says "look at this job", so a lost or repeated one does no harm."""

import logging

from celery import Task, shared_task
from django.db import connection
from django.db.models import F

from audiences.core.jobs.attempt import DATABASE_AWAY
from audiences.core.jobs.broker import TASK_NAME
from audiences.core.jobs.kinds import kinds_in
from audiences.core.jobs.models import Job
from audiences.core.jobs.runner import run_job

logger = logging.getLogger(__name__)


@shared_task(bind=True, name=TASK_NAME)
def look_at_job(task: Task, job_id: int) -> None:
    """Run this job, and then the rest of its queue, whose messages may be lost or held by a busy worker."""
    queue = task.request.delivery_info["routing_key"]
    waiting = Job.objects.filter(status=Job.Status.QUEUED, foreground=False, kind__in=kinds_in(queue))
    parts_first = waiting.order_by(F("parent").asc(nulls_last=True), "pk")
    try:
        run_job(job_id, worker=task.request.hostname)
        while job := parts_first.first():
            run_job(job.pk, worker=task.request.hostname)
    except DATABASE_AWAY as error:
        logger.warning("The database went away (%s). The job in hand will be sent again.", str(error).strip())
    finally:
        connection.close()
