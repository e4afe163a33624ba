"""Run a stage: in a fresh subprocess, which frees its memory and can be stopped, or right here."""

import json
import os
import re
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import workers
from audiences.core.disk import is_disk_full
from workers.core import progress
from workers.core.errors import BadInput
from workers.core.stage_process import COMMAND, request_line
from workers.core.stages import Input, Stage

RETRY_ADVICE = "Finished stages are kept, and a retry goes on from them."
OUT_OF_MEMORY = re.compile(r"MemoryError|bad_alloc|can't allocate memory|memory allocation of \d+")
KEPT_OUTPUT_CHARACTERS = 20_000
STOP_CHECK_SECONDS = 0.1


class Stopped(Exception):
    """The job was cancelled, or now belongs to a later attempt."""


class Crashed(Exception):
    """A stage's process failed. `output` is the end of what it printed."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def shortage(output: str, folder: Path) -> str:
    """What a failure in `folder` ran out of, as the end of a sentence. Blank if it ran out of nothing."""
    if is_disk_full(output, folder):
        return "ran out of disk space"
    if OUT_OF_MEMORY.search(output):
        return "ran out of memory"
    return ""


def child_environment() -> dict[str, str]:
    """The environment in which a subprocess imports this very code, whatever folder it starts in."""
    paths = [str(Path(workers.__file__).parent.parent)]
    if os.environ.get("PYTHONPATH"):
        paths.append(os.environ["PYTHONPATH"])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def run_here(stage: Stage[Input, Any], out: Path, given: Input, show: progress.Listener, stop: threading.Event) -> None:
    def listen(news: progress.ProgressUpdate) -> None:
        if stop.is_set():
            raise Stopped
        show(news)

    token = progress.listener.set(listen)
    try:
        stage.run(out, given)
    finally:
        progress.listener.reset(token)


def run_in_subprocess(
    stage: Stage[Input, Any], out: Path, given: Input, show: progress.Listener, stop: threading.Event
) -> None:
    with (
        tempfile.TemporaryFile("w+", dir=out.parent, errors="replace") as output,
        subprocess.Popen(
            COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            text=True,
            process_group=0,
            env={**child_environment(), "TMPDIR": str(out.parent)},
        ) as child,
    ):
        _supervise(child, request_line(stage, out, given), show, stop)
        if child.returncode:
            output.seek(0)
            last_output = output.read()[-KEPT_OUTPUT_CHARACTERS:]
            cause = _cause_of_crash(child.returncode, last_output, out)
            raise Crashed(f"This stage {cause}. {RETRY_ADVICE}", last_output)


def _supervise(child: "subprocess.Popen[str]", request: str, show: progress.Listener, stop: threading.Event) -> None:
    """Send the request, and relay progress until the child ends. Raises BadInput if the stage refused its input."""
    refusals: list[str] = []

    def listen() -> None:
        for line in child.stdout or ():
            message = json.loads(line)
            if "progress" in message:
                show(message["progress"])
            else:
                refusals.append(message["bad_input"])

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        print(request, end="", file=child.stdin, flush=True)
        while listener.is_alive():
            listener.join(STOP_CHECK_SECONDS)
            if stop.is_set():
                raise Stopped
        child.wait()
    finally:
        child.kill()
        listener.join()
    if refusals:
        raise BadInput(refusals[0])


def _cause_of_crash(return_code: int, output: str, out: Path) -> str:
    if lack := shortage(output, out):
        return lack
    if return_code == -signal.SIGKILL:
        return "was killed, most likely for want of memory"
    return "crashed"
