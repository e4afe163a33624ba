"""Run a stage: in a fresh subprocess, which frees its memory and can be stopped, or right here."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import workers
from workers.core import progress
from workers.core.errors import BadInput
from workers.core.stage_process import COMMAND, request_line
from workers.core.stages import Input, Stage

WAY_ON = "Finished stages are kept, and a retry goes on from them."


class Stopped(Exception):
    """The job was cancelled, or now belongs to a later attempt."""


class Crashed(Exception):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def shortage(output: str) -> str:
    """What a failure's output shows to have run out, if anything."""
    # numpy tells of a full disk only by how little it wrote.
    if re.search(r"No space left on device|Disk quota exceeded|\d+ requested and \d+ written", output):
        return "ran out of disk space"
    out_of_memory = re.search(r"MemoryError|bad_alloc|can't allocate memory|memory allocation of \d+", output)
    return "ran out of memory" if out_of_memory else ""


def child_environment() -> dict[str, str]:
    """A child imports this very code, whatever folder it starts in."""
    paths = [str(Path(workers.__file__).parent.parent), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}


def run_here(stage: Stage[Input, Any], out: Path, given: Input, show: progress.Listener, stop: threading.Event) -> None:
    def listen(news: progress.News) -> None:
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
    refusals: list[str] = []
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

        def listen() -> None:
            for answer in map(json.loads, child.stdout or ()):
                if "progress" in answer:
                    show(answer["progress"])
                else:
                    refusals.append(answer["bad_input"])

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        try:
            print(request_line(stage, out, given), end="", file=child.stdin, flush=True)
            while listener.is_alive():
                listener.join(0.1)
                if stop.is_set():
                    raise Stopped
            child.wait()
        finally:
            child.kill()
            listener.join()
        if refusals:
            raise BadInput(refusals[0])
        if child.returncode:
            output.seek(0)
            said = output.read()[-20_000:]
            killed = child.returncode == -signal.SIGKILL
            cause = "was killed, most likely for want of memory" if killed else shortage(said) or "crashed"
            # With the disk full, not even the error may have been written.
            cause = "ran out of disk space" if shutil.disk_usage(out).free < 2**20 else cause
            raise Crashed(f"This stage {cause}. {WAY_ON}", said)
