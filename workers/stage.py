"""Run one stage: a function that fills a folder and returns its summary.

As `python -m workers.stage` it reads its request from standard input and answers in JSON lines.
"""

import gc
import json
import os
import pkgutil
import sys
import threading
from pathlib import Path
from typing import Any

from workers import progress
from workers.errors import BadInput
from workers.manifest import write_manifest


def run_stage(function: str, out: Path, arguments: dict[str, Any]) -> None:
    write_manifest(out, pkgutil.resolve_name(function)(out, **arguments))


def encode_request(function: str, out: Path | None, arguments: dict[str, Any]) -> str:
    request = {"function": function, "out": out, "arguments": arguments}
    return json.dumps(request, default=lambda path: {"$path": os.fspath(path)}) + "\n"


def decode_request(line: str) -> dict[str, Any]:
    return json.loads(line, object_hook=lambda o: Path(o["$path"]) if "$path" in o else o)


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

    request = decode_request(sys.stdin.readline())
    when_parent_dies(signal=9)
    progress.listener.set(lambda news: answer(progress=news))
    try:
        run_stage(**request)
    except BadInput as error:
        answer(bad_input=str(error))


if __name__ == "__main__":
    main()
