"""The processes in which a site keeps its models (workers/resident.py)."""

import json
import logging
import select
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Hashable
from functools import cache
from typing import Any

from audiences.crowding import scoring
from audiences.jobs.process import child_environment
from audiences.jobs.sweep import do_chores
from audiences.models import Folder
from workers.errors import BadInput
from workers.privacy.policy import Policy
from workers.stage import encode_request

MAX_RESIDENTS = 8
START_SECONDS, ANSWER_SECONDS, SWEEP_SECONDS = 600, 20, 60
logger = logging.getLogger(__name__)


class NotReady(Exception):
    pass


class Resident:
    def __init__(self, maker: str, policy: Policy, folders: dict[str, Folder]) -> None:
        self.maker, self.folders, self.lock = maker, folders, threading.Lock()
        self.policy = policy
        self.process: subprocess.Popen[str] | None = None
        self.successor: Resident | None = None

    def start(self) -> None:
        with self.lock:
            self._start()

    def _start(self) -> None:
        if self.process and self.process.poll() is None:
            return
        paths = {name: folder.path for name, folder in self.folders.items()}
        request = encode_request(self.maker, None, {**paths, "policy": self.policy.as_settings()})
        # A request's arrays are too small to share out, and threads that must be woken make the slowest slower.
        environment = {
            **child_environment(),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        command = [sys.executable, "-P", "-m", "workers.resident"]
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
            if not select.select([self.process.stdout], [], [], seconds)[0]:
                raise TimeoutError
            return json.loads(self.process.stdout.readline())
        except (OSError, ValueError) as error:
            self._end()
            raise NotReady("The model's process stopped, perhaps for want of memory. Try again.") from error

    def call(self, method: str, **arguments: Any) -> Any:
        with scoring():
            if not self.lock.acquire(timeout=ANSWER_SECONDS):
                raise NotReady("The model is still starting. Try again in a moment.")
            try:
                self._start()
                answer = self._exchange(json.dumps([method, arguments]) + "\n", ANSWER_SECONDS)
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
        found = _residents.pop(name, None) or Resident(maker, policy, folders)
        _residents[name] = found
        if found.policy != policy or (found.folders != folders and not found.process):
            found = _residents[name] = Resident(maker, policy, folders)
        elif found.folders != folders and not found.successor:
            found.successor = Resident(maker, policy, folders)
            threading.Thread(target=_hand_on, args=(name, found), daemon=True).start()
        while len(_residents) > MAX_RESIDENTS:
            del _residents[next(iter(_residents))]
    return found


def _hand_on(name: Hashable, old: Resident) -> None:
    assert old.successor
    _start(old.successor)
    with _lock:
        if _residents.get(name, old) is old:
            _residents[name] = old.successor


def _start(one: Resident) -> None:
    try:
        one.start()
    except Exception:
        logger.exception("A model could not be started")


def warm_up(one: Resident) -> None:
    threading.Thread(target=_start, args=(one,), daemon=True).start()


def sweep() -> None:
    """Stop those whose files have been deleted, or an idle one would remember whoever was forgotten."""
    with _lock:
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
