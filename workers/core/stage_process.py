"""The process that runs one stage. It reads its request from standard input, and answers in JSON lines."""

import gc
import importlib
import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from workers.core import progress
from workers.core.errors import BadInput
from workers.core.stages import STAGES, Input, Stage

COMMAND = [sys.executable, "-P", "-m", "workers.core.stage_process"]
# File descriptors.
STDIN, STDOUT, STDERR = 0, 1, 2


def request_line(stage: Stage[Input, Any], out: Path, given: Input) -> str:
    request = {"module": stage.module, "id": stage.id, "out": str(out), "input": stage.encode(given)}
    return json.dumps(request) + "\n"


def when_parent_dies(signal_number: int) -> None:
    """Signal this process once its standard input closes, which even SIGKILL of the parent causes."""

    def watch() -> None:
        while os.read(STDIN, 4096):
            pass
        os.kill(os.getpid(), signal_number)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    gc.set_threshold(50_000)  # Imports are much of a short stage, and make no garbage.
    # Whatever libraries print joins the log, so that it cannot garble the answers.
    answers = os.fdopen(os.dup(STDOUT), "w", buffering=1)
    os.dup2(STDERR, STDOUT)

    def answer(**message: object) -> None:
        print(json.dumps(message), file=answers)

    request = json.loads(sys.stdin.readline())
    when_parent_dies(signal.SIGKILL)
    progress.listener.set(lambda news: answer(progress=news))
    importlib.import_module(request["module"])
    stage = STAGES[request["id"]]
    try:
        stage.run(Path(request["out"]), stage.decode(request["input"]))
    except BadInput as error:
        answer(bad_input=str(error))


if __name__ == "__main__":
    main()
