"""One try at a job. Every write is fenced by its number, so a try that was given up on changes nothing."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat, Now
from django.utils import timezone

from audiences import storage
from audiences.jobs.models import Folder, Job, Stray
from audiences.jobs.process import Stopped, run_here, run_in_subprocess
from workers.manifest import FORMAT_VERSION, read_manifest
from workers.progress import News, Point
from workers.redaction import frames_only, without_contacts
from workers.scratch import scratch_folder

Watcher = Callable[[str, float], None]
Result = TypeVar("Result")
DATABASE_AWAY = (OperationalError, InterfaceError)
HEARTBEAT_SECONDS = 0.5
# How long a worker waits out an outage, rather than throw away a stage that it has finished.
PATIENCE_SECONDS = 600
logger = logging.getLogger(__name__)


class Question(Exception):
    """Raised with what a person must answer before the job can go on."""


class Attempt:
    def __init__(self, job: Job, watcher: Watcher | None = None) -> None:
        self.job = job
        self.scratch: Path = settings.SCRATCH.with_name(f"job-{job.pk}-{job.attempt}")
        self._held = ExitStack()
        self._row = Job.objects.filter(pk=job.pk, attempt=job.attempt, status=Job.Status.RUNNING)
        self._owner = job.parent_id or job.pk
        self._watcher = watcher
        self._stop = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._stage, self.progress = "", 0.0
        self._curve: list[Point] = []

    def __enter__(self) -> Self:
        self._held.enter_context(scratch_folder(self.scratch))
        self._heart.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._heart.join()
        self._held.close()

    def _beat(self) -> None:
        while not self._stop.wait(HEARTBEAT_SECONDS):
            try:
                wanted = self._row.filter(cancel_requested=False)
                if not wanted.update(touched_at=Now(), stage=self._stage, progress=self.progress, curve=self._curve):
                    self._stop.set()
            except DATABASE_AWAY as error:
                logger.info("Job %s missed a heartbeat: %s", self.job.pk, error)
                connection.close()
        connection.close()

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """A transaction that happens only while the job is still this attempt's."""
        with transaction.atomic():
            if not self._row.update(touched_at=Now()):
                raise Stopped
            yield

    def patiently(self, action: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + (0 if self.job.foreground else PATIENCE_SECONDS)
        while True:
            try:
                return action()
            except (*DATABASE_AWAY, storage.Unreachable) as error:
                if connection.in_atomic_block or time.monotonic() >= deadline:
                    raise
                if isinstance(error, storage.Unreachable):
                    self._stage = "Waiting for the file storage to come back"
                connection.close()
                self.pause(1)

    def pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise Stopped

    def log(self, line: str) -> None:
        stamped = Value(f"{timezone.localtime():%H:%M:%S}  {without_contacts(line)}\n")
        self.patiently(lambda: self._row.update(log=Concat("log", stamped, output_field=TextField())))

    def file(self, role: str) -> Path | None:
        """A path that a command named, or an upload: its one file, or the folder of several."""
        if key := self.job.arguments.get("uploads", {}).get(role):
            files = list(storage.fetch(key).iterdir())
            return files[0] if len(files) == 1 else storage.fetch(key)
        path = self.job.arguments.get("paths", {}).get(role)
        return Path(path) if path else None

    def stage(
        self, title: str, function: str, until: float, reuse: object = None, light: bool = False, **arguments: Any
    ) -> Folder:
        """Run a function of `workers`, which takes the job's progress up to `until`, and store its files.

        With `reuse`, a description of all its inputs, an earlier result from the same inputs serves instead.
        A Folder among the arguments arrives as its path, and is fetched only if the function runs.
        """
        if reuse and (earlier := self.earlier(function, reuse)):
            self.log(f"{title}: reused")
            self.show(title, until)
            return earlier
        started = time.monotonic()
        out = self.compute(title, function, until, light, **arguments)
        return self.store(out, self._digest(function, reuse) if reuse else "", seconds=time.monotonic() - started)

    def compute(self, title: str, function: str, until: float, light: bool = False, **arguments: Any) -> Path:
        """As `stage`, into a folder that lasts only as long as the attempt."""
        out, since, started = self.scratch / storage.new_key(), self.progress, time.monotonic()
        out.mkdir()
        self._curve = []

        def show(news: News) -> None:
            if isinstance(news, dict):
                self._curve = [*self._curve, news]
            else:
                self.show(title, since + (until - since) * news)

        show(0)
        # A command is already a fresh process, and starting another would double a quick stage's time.
        run = run_here if light and self.job.foreground else run_in_subprocess
        run(function, out, self.patiently(lambda: _on_disk(arguments)), show, self._stop)
        show(1)
        self.log(f"{title}: {time.monotonic() - started:.1f} s")
        return out

    def store(self, out: Path, digest: str = "", seconds: float = 0) -> Folder:
        fields = {"digest": digest, "summary": read_manifest(out), "seconds": seconds, "used_by_id": self._owner}
        key = self.patiently(Stray.note)
        (self.scratch / f"{key}.stray").touch()  # Should this process be killed, its files can go at once.
        self.patiently(lambda: storage.publish(key, out))

        def record() -> Folder:
            with self.fenced():
                if digest:  # The limit on lost workers is for a job that gets nowhere.
                    Job.objects.filter(pk__in={self.job.pk, self._owner}).update(workers_lost=0)
                return Folder.objects.get_or_create(fields, key=key)[0]

        try:
            return self.patiently(record)
        except Stopped:
            Stray.objects.filter(key=key).update(due_at=Now())
            raise

    @contextmanager
    def finishing(self) -> Iterator[Job]:
        """What is saved inside, and the job's end, happen together and once. Set `result_url` on the job."""
        with self.fenced():
            if self._row.filter(cancel_requested=True).exists():
                raise Stopped
            yield self.job
            self.job.uploads.clear()
            self._stage = ""
            made = {name: getattr(self.job, name) for name in ("result_url", "outcome", "universe")}
            self.end(Job.Status.DONE, progress=1, **made)

    def end(self, status: Job.Status, **fields: Any) -> None:
        if "error" in fields:
            fields["error"] = without_contacts(fields["error"])
        if "traceback" in fields:
            fields["traceback"] = frames_only(fields["traceback"])
        with self.fenced():
            self.log(f"{status.label}: {fields['error']}" if "error" in fields else str(status.label))
            self._row.update(status=status, ended_at=Now(), stage=self._stage, **fields)
            self.job.cancel_parts()

    def show(self, stage: str, progress: float) -> None:
        self._stage, self.progress = stage, progress
        if self._watcher:
            self._watcher(stage, progress)

    def _digest(self, function: str, inputs: object) -> str:
        described = json.dumps([FORMAT_VERSION, self.job.universe_id, function, inputs], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()

    def earlier(self, function: str, inputs: object) -> Folder | None:
        return next(iter(self.hold(Folder.objects.filter(digest=self._digest(function, inputs)))), None)

    def hold(self, folders: QuerySet[Folder]) -> list[Folder]:
        """Keep them from being tidied away while the job runs."""
        with self.fenced():
            held = Folder.objects.filter(pk__in=list(folders.values_list("pk", flat=True))).order_by("pk")
            held.update(used_by=self._owner, unused_since=None)
            return list(held)


def _on_disk(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _on_disk(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return list(map(_on_disk, value))
    return value.path if isinstance(value, Folder) else value
