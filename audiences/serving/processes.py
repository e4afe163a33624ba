"""The processes in which a site keeps its models (workers/resident.py)."""

import json
import logging
import select
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from audiences.core.crowding import scoring
from audiences.core.jobs.models import Folder
from audiences.core.jobs.process import child_environment
from audiences.core.jobs.sweep import do_chores
from workers.core.errors import BadInput
from workers.core.model_process import encode_request
from workers.universe.sensitive.policy import Policy

MAX_RESIDENTS = 8
START_SECONDS = 600
ANSWER_SECONDS = 20
SWEEP_SECONDS = 60
# How long a model that failed to start is left alone, while another answers in its place.
RETRY_SECONDS = 60
logger = logging.getLogger(__name__)


class NotReady(Exception):
    pass


class Died(NotReady):
    pass


class Resident:
    def __init__(self, name: Hashable, maker: str, policy: Policy, folders: dict[str, Folder]) -> None:
        self.name = name
        self.maker = maker
        self.policy = policy
        self.folders = folders
        self.lock = threading.Lock()
        self.process: subprocess.Popen[str] | None = None
        self._end: Callable[[], object] = lambda: None
        self.successor: Resident | None = None
        self.is_starting = False
        self.failed_at: float | None = None
        self._warming = threading.Lock()

    @property
    def is_ready(self) -> bool:
        return self.process is not None and self.process.poll() is None and not self.is_starting

    def start(self) -> None:
        """Returns once the model has answered a trial request."""
        with self.lock:
            self._start()

    def warm_up(self) -> None:
        """Start it in the background."""
        failed_lately = self.failed_at is not None and time.monotonic() - self.failed_at < RETRY_SECONDS
        if not (self.is_ready or failed_lately) and self._warming.acquire(blocking=False):
            threading.Thread(target=self._start_quietly, daemon=True).start()

    def _start_quietly(self) -> None:
        try:
            self.start()
        except Exception:
            logger.exception("A model could not be started")
        finally:
            self._warming.release()

    def _start(self) -> None:
        if self.is_ready:
            return
        self.is_starting = True
        try:
            self._launch()
            self.failed_at = None
        except Exception:
            self.failed_at = time.monotonic()
            raise
        finally:
            self.is_starting = False

    def _launch(self) -> None:
        self._end()  # A process that died between requests still has its pipes open.
        paths = {name: folder.path for name, folder in self.folders.items()}
        request = encode_request(self.maker, {**paths, "policy": self.policy.as_settings()})
        # A request's arrays are too small to share out, and threads that must be woken make the slowest slower.
        environment = {
            **child_environment(),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        command = [sys.executable, "-P", "-m", "workers.core.model_process"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0, env=environment
        )
        self._end = weakref.finalize(self, _end, self.process)
        self._exchange(request, START_SECONDS)

    def _exchange(self, line: str, seconds: float) -> dict[str, Any]:
        assert self.process
        assert self.process.stdout
        try:
            print(line, end="", file=self.process.stdin, flush=True)
            if select.select([self.process.stdout], [], [], seconds)[0]:
                return json.loads(self.process.stdout.readline())
        except (OSError, ValueError) as error:
            self._end()
            raise Died("The model's process stopped, perhaps for want of memory. Try again.") from error
        self._end()
        raise NotReady(f"The model did not answer within {seconds} seconds. Try again.")

    def _ask(self, line: str) -> dict[str, Any]:
        self._start()
        try:
            return self._exchange(line, ANSWER_SECONDS)
        except Died:
            # Answering changes nothing, so it is safe to ask again. Only once: this request may be what kills it.
            self._start()
            return self._exchange(line, ANSWER_SECONDS)

    def call(self, method: str, **arguments: Any) -> Any:
        with scoring():
            while not self.lock.acquire(timeout=ANSWER_SECONDS):
                if not self.is_starting:
                    raise NotReady("The model is too busy. Try again in a moment.")
            try:
                answer = self._ask(json.dumps([method, arguments]) + "\n")
            finally:
                self.lock.release()
        if "bad_input" in answer:
            raise BadInput(answer["bad_input"])
        if "crash" in answer:
            raise RuntimeError(answer["crash"])
        return answer["result"]


def _end(process: "subprocess.Popen[str]") -> None:
    process.kill()
    process.communicate()


# The one that was used longest ago comes first. A process ends when the last request that holds it has.
_residents: dict[Hashable, Resident] = {}
_lock = threading.Lock()


def resident(name: Hashable, maker: str, policy: Policy, **folders: Folder) -> Resident:
    """When its folders change, the old process answers until the new one is ready. Under another policy, never."""
    _start_sweeping()
    with _lock:
        found = _residents.pop(name, None)
        if not found or found.policy != policy:
            found = Resident(name, maker, policy, folders)
        elif found.folders != folders:
            found = _old_or_successor(found, folders)
        _residents[name] = found
        while len(_residents) > MAX_RESIDENTS:
            del _residents[next(iter(_residents))]
    return found


def _old_or_successor(old: Resident, folders: dict[str, Folder]) -> Resident:
    if not old.successor or old.successor.folders != folders:
        old.successor = Resident(old.name, old.maker, old.policy, folders)
    new = old.successor
    if new.is_ready or (not old.is_ready and new.failed_at is None):
        return new
    new.warm_up()
    return old


def ready(name: Hashable, policy: Policy) -> Resident | None:
    """The process of that name, if it can answer at once."""
    with _lock:
        found = _residents.get(name)
        if not (found and found.policy == policy and found.is_ready):
            return None
        _residents[name] = _residents.pop(name)
    return found


def sweep() -> None:
    """Stop those that have been succeeded, and those whose files are deleted: they remember whoever was forgotten."""
    with _lock:
        for name, one in _residents.items():
            if one.successor and one.successor.is_ready:
                _residents[name] = one.successor
        held = {name: {folder.pk for folder in one.folders.values()} for name, one in _residents.items()}
    stored = set(Folder.objects.filter(pk__in=set().union(*held.values())).values_list("pk", flat=True))
    with _lock:
        for name in [name for name, folders in held.items() if not folders <= stored]:
            _residents.pop(name, None)


@cache
def _start_sweeping() -> None:
    def keep_sweeping() -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            do_chores([sweep] if _residents else [])

    threading.Thread(target=keep_sweeping, daemon=True).start()


def stop_all() -> None:
    with _lock:
        _residents.clear()
