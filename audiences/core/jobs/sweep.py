"""Every worker also sweeps, outside the queues: it sends again the jobs that were lost or never picked up."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from audiences.core.jobs.attempt import DATABASE_AWAY
from audiences.core.jobs.models import Job, Worker, lease_start

Chore = Callable[[], object]
CHORE_SECONDS = 60
COMMAND_SILENCE = timedelta(minutes=10)
logger = logging.getLogger(__name__)


def worker_name(queue: str, process_id: int) -> str:
    return f"{queue}-{process_id}@{socket.gethostname()}"


def keep_sweeping(name: str, queue: str, chores: Sequence[Chore]) -> None:
    lease = settings.JOB_LEASE.total_seconds()
    reachable_since = last_turn = last_chores = time.monotonic()
    # Messages that an earlier worker had fetched died with it.
    waiting_sent = False
    doing: threading.Thread | None = None
    while True:
        try:
            Worker.objects.update_or_create({"queue": queue, "seen_at": Now()}, name=name)
            if time.monotonic() - last_turn > lease / 2:
                reachable_since = time.monotonic()
            last_turn = time.monotonic()
            if not waiting_sent:
                send_again(Job.objects.all())
                waiting_sent = True
            # After an outage every heartbeat is late, so the living get one lease to show themselves.
            if last_turn - reachable_since > lease:
                sweep()
            if last_turn - last_chores > CHORE_SECONDS:
                last_chores = last_turn
                # Apart, since a slow chore would make this worker look dead.
                if not (doing and doing.is_alive()):
                    (doing := threading.Thread(target=do_chores, args=(chores,), daemon=True)).start()
        except DATABASE_AWAY:
            reachable_since = time.monotonic()
            connection.close()
        except Exception:
            logger.exception("A sweep failed")
            connection.close()
        time.sleep(lease / 10)


def do_chores(chores: Sequence[Chore]) -> None:
    for chore in chores:
        try:
            chore()
        except Exception:
            logger.exception("A chore failed")
        finally:
            connection.close()


def sweep() -> None:
    lapsed = Job.objects.filter(touched_at__lt=lease_start())
    requeue(lapsed)
    send_again(lapsed)
    # A command's job is never given to a worker, but one that was killed must not look alive for ever.
    Job.objects.filter(foreground=True, status__in=Job.ACTIVE, touched_at__lt=Now() - COMMAND_SILENCE).update(
        status=Job.Status.ERRORED, ended_at=Now(), error=Job.COMMAND_STOPPED
    )


def release_worker(name: str) -> None:
    """For a worker that is known to be dead, with no wait for its lease."""
    requeue(Job.objects.filter(worker=name))
    Worker.objects.filter(name=name).delete()


def requeue(jobs: QuerySet[Job]) -> None:
    lost = jobs.filter(status=Job.Status.RUNNING, foreground=False)
    lost.filter(cancel_requested=True).update(status=Job.Status.CANCELLED, ended_at=Now())
    lost.filter(workers_lost__gte=settings.JOB_MAX_ATTEMPTS - 1).update(
        status=Job.Status.ERRORED,
        ended_at=Now(),
        error=f"It was cut short {settings.JOB_MAX_ATTEMPTS} times. Check the workers' memory and logs, then retry.",
    )
    lost.update(status=Job.Status.QUEUED, workers_lost=F("workers_lost") + 1)


def send_again(jobs: QuerySet[Job]) -> None:
    waiting = jobs.filter(status=Job.Status.QUEUED, foreground=False)
    for job in list(waiting.order_by("pk")):
        if waiting.filter(pk=job.pk).update(touched_at=Now()):
            job.nudge()
