"""One try at a job. Every write is fenced by its number, so a try that was given up on changes nothing."""

import hashlib
import json
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat, Now
from django.utils import timezone

from audiences.core import storage
from audiences.core.jobs.models import Folder, Job, PendingFolder
from audiences.core.jobs.process import Stopped, run_here, run_in_subprocess
from workers.core.manifest import FORMAT_VERSION, read_manifest
from workers.core.progress import News, Point
from workers.core.redaction import frames_only, without_contacts
from workers.core.scratch import scratch_folder
from workers.core.stages import Input, Result, Stage, cache_key, paths_in

Watcher = Callable[[str, float], None]
Returned = TypeVar("Returned")
DATABASE_AWAY = (OperationalError, InterfaceError)
HEARTBEAT_SECONDS = 0.5
# How long a worker waits out an outage, rather than throw away a stage that it has finished.
PATIENCE_SECONDS = 600
logger = logging.getLogger(__name__)


class Question(Exception):
    """Raised with what a person must answer before the job can go on."""


@dataclass(frozen=True)
class Output(Generic[Result]):
    # The stage's files, which last only as long as the attempt unless they are stored.
    path: Path
    result: Result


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
        self._stage = ""
        self.progress = 0.0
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

    def patiently(self, action: Callable[[], Returned]) -> Returned:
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

    def required_file(self, role: str) -> Path:
        file = self.file(role)
        assert file, f"A job of this kind is always started with a “{role}” file."
        return file

    def run_and_store(self, stage: Stage[Input, Any], given: Input, until: float, title: str = "") -> Folder:
        """As `run`, and store its files. For a reusable stage, an earlier result of the same input serves instead."""
        title = title or stage.title
        if earlier := self.earlier(stage, given):
            self.log(f"{title}: reused")
            self.show(title, until)
            return earlier
        started = time.monotonic()
        output = self.run(stage, given, until, title)
        digest = self._digest(stage, given) if stage.reusable else ""
        return self.store(output.path, digest, seconds=time.monotonic() - started)

    def run(self, stage: Stage[Input, Result], given: Input, until: float, title: str = "") -> Output[Result]:
        """Run a stage, which takes the job's progress up to `until`."""
        title = title or stage.title
        since = self.progress
        started = time.monotonic()
        out = self.scratch / storage.new_key()
        out.mkdir()
        self._curve = []

        def show(news: News) -> None:
            if isinstance(news, dict):
                self._curve = [*self._curve, news]
            else:
                self.show(title, since + (until - since) * news)

        show(0)
        # A command is already a fresh process, and starting another would double a quick stage's time.
        run = run_here if stage.light and self.job.foreground else run_in_subprocess
        self.patiently(lambda: fetch_folders(given))
        run(stage, out, given, show, self._stop)
        show(1)
        self.log(f"{title}: {time.monotonic() - started:.1f} s")
        return Output(out, cast(Result, read_manifest(out)))

    def store(self, out: Path, digest: str = "", seconds: float = 0) -> Folder:
        fields = {"digest": digest, "summary": read_manifest(out), "seconds": seconds, "used_by_id": self._owner}
        key = self.patiently(PendingFolder.note)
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
            PendingFolder.objects.filter(key=key).update(due_at=Now())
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
        self._stage = stage
        self.progress = progress
        if self._watcher:
            self._watcher(stage, progress)

    def hand_back(self, out: Path) -> None:
        """End a command's job. A result that names people goes straight to the command, and is never stored."""
        shutil.copytree(out, self.job.arguments["result"], dirs_exist_ok=True, copy_function=shutil.move)
        with self.finishing():
            pass

    def _digest(self, stage: Stage[Input, Any], given: Input) -> str:
        described = [FORMAT_VERSION, self.job.universe_id, stage.id, cache_key(given, storage.key_of)]
        return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()

    def earlier(self, stage: Stage[Input, Any], given: Input) -> Folder | None:
        if not stage.reusable:
            return None
        return next(iter(self.hold(Folder.objects.filter(digest=self._digest(stage, given)))), None)

    def hold(self, folders: QuerySet[Folder]) -> list[Folder]:
        """Keep them from being tidied away while the job runs."""
        with self.fenced():
            held = Folder.objects.filter(pk__in=list(folders.values_list("pk", flat=True))).order_by("pk")
            held.update(used_by=self._owner, unused_since=None)
            return list(held)


def fetch_folders(given: object) -> None:
    """Bring the stored folders of a stage's input to this machine."""
    for path in filter(storage.is_stored, paths_in(given)):
        storage.fetch(storage.key_of(path))
