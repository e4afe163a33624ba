"""The one Celery task. A message only says "look at this job", so a lost or repeated one does no harm."""

from celery import Task, shared_task
from django.db import connection

from audiences.jobs.models import Job
from audiences.jobs.runner import run_job


@shared_task(bind=True, name="lookalike.look_at_job")
def look_at_job(task: Task, job_id: int) -> None:
    try:
        run_job(job_id, worker=task.request.hostname)
    finally:
        connection.close()


def send_nudge(job: Job) -> None:
    look_at_job.apply_async([job.pk], queue=job.queue)
