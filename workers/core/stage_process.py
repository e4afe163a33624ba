"""The process that runs one stage. It reads its request from standard input, and answers in JSON lines."""

import gc
import importlib
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from workers.core import progress
from workers.core.errors import BadInput
from workers.core.stages import STAGES, Input, Stage

COMMAND = [sys.executable, "-P", "-m", "workers.core.stage_process"]


def request_line(stage: Stage[Input, Any], out: Path, given: Input) -> str:
    return json.dumps({"module": stage.module, "id": stage.id, "out": str(out), "input": stage.encode(given)}) + "\n"


def when_parent_dies(signal: int) -> None:
    """Signal this process once its standard input closes, which even SIGKILL of the parent causes."""

    def watch() -> None:
        while os.read(0, 4096):
            pass
        os.kill(os.getpid(), signal)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    gc.set_threshold(50_000)  # Imports are much of a short stage, and make no garbage.
    # Whatever libraries print joins the log, so that it cannot garble the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def answer(**message: object) -> None:
        print(json.dumps(message), file=answers)

    request = json.loads(sys.stdin.readline())
    when_parent_dies(signal=9)
    progress.listener.set(lambda news: answer(progress=news))
    importlib.import_module(request["module"])
    stage = STAGES[request["id"]]
    try:
        stage.run(Path(request["out"]), stage.decode(request["input"]))
    except BadInput as error:
        answer(bad_input=str(error))


if __name__ == "__main__":
    main()
