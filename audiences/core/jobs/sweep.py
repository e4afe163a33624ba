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
TURNS_PER_LEASE = 10
COMMAND_SILENCE = timedelta(minutes=10)
logger = logging.getLogger(__name__)


def worker_name(queue: str, process_id: int) -> str:
    return f"{queue}-{process_id}@{socket.gethostname()}"


class Sweeper:
    """One worker's background duties: its own heartbeat, the sweep and the chores."""

    def __init__(self, name: str, queue: str, chores: Sequence[Chore]) -> None:
        self.name = name
        self.queue = queue
        self.chores = chores
        self.lease_seconds = settings.JOB_LEASE.total_seconds()
        now = time.monotonic()
        self.reachable_since = now
        self.last_heartbeat = now
        self.last_chores = now
        self.has_resent_queued_jobs = False
        self.chores_thread: threading.Thread | None = None

    def run_for_ever(self) -> None:
        while True:
            try:
                self._take_turn()
            except DATABASE_AWAY:
                self.reachable_since = time.monotonic()
                connection.close()
            except Exception:
                logger.exception("A sweep failed")
                connection.close()
            time.sleep(self.lease_seconds / TURNS_PER_LEASE)

    def _take_turn(self) -> None:
        Worker.objects.update_or_create(name=self.name, defaults={"queue": self.queue, "seen_at": Now()})
        now = time.monotonic()
        if now - self.last_heartbeat > self.lease_seconds / 2:  # A long stall counts as an outage.
            self.reachable_since = now
        self.last_heartbeat = now
        if not self.has_resent_queued_jobs:  # Messages that an earlier worker had fetched died with it.
            send_again(Job.objects.all())
            self.has_resent_queued_jobs = True
        # After an outage every heartbeat is late, so live workers get one lease to send theirs.
        if now - self.reachable_since > self.lease_seconds:
            sweep()
        if now - self.last_chores > CHORE_SECONDS:
            self.last_chores = now
            self._start_chores()

    def _start_chores(self) -> None:
        """In a thread of their own, since a slow chore would make this worker look dead."""
        if self.chores_thread and self.chores_thread.is_alive():
            return
        self.chores_thread = threading.Thread(target=do_chores, args=(self.chores,), daemon=True)
        self.chores_thread.start()


def do_chores(chores: Sequence[Chore]) -> None:
    for chore in chores:
        try:
            chore()
        except Exception:
            logger.exception("A chore failed")
        finally:
            connection.close()


def sweep() -> None:
    """Queue again the jobs whose lease has lapsed, and end those of commands that were killed."""
    lapsed = Job.objects.filter(touched_at__lt=lease_start())
    requeue(lapsed)
    send_again(lapsed)
    # A command's job is never given to a worker, but one that was killed must not look alive for ever.
    Job.objects.filter(foreground=True, status__in=Job.ACTIVE, touched_at__lt=Now() - COMMAND_SILENCE).update(
        status=Job.Status.ERRORED, ended_at=Now(), error=Job.COMMAND_STOPPED
    )


def release_worker(name: str) -> None:
    """Queue again the jobs of a worker that is known to be dead, without waiting for their leases to lapse."""
    requeue(Job.objects.filter(worker=name))
    Worker.objects.filter(name=name).delete()


def requeue(jobs: QuerySet[Job]) -> None:
    """Queue the running ones among these jobs again, unless they were cancelled or have lost too many workers."""
    lost = jobs.filter(status=Job.Status.RUNNING, foreground=False)
    lost.filter(cancel_requested=True).update(status=Job.Status.CANCELLED, ended_at=Now())
    lost.filter(workers_lost__gte=settings.JOB_MAX_ATTEMPTS - 1).update(
        status=Job.Status.ERRORED,
        ended_at=Now(),
        error=f"It was cut short {settings.JOB_MAX_ATTEMPTS} times. Check the workers' memory and logs, then retry.",
    )
    lost.update(status=Job.Status.QUEUED, workers_lost=F("workers_lost") + 1)


def send_again(jobs: QuerySet[Job]) -> None:
    """Send a new message for each queued one among these jobs."""
    waiting = jobs.filter(status=Job.Status.QUEUED, foreground=False)
    for job in list(waiting.order_by("pk")):
        if waiting.filter(pk=job.pk).update(touched_at=Now()):
            job.nudge()
