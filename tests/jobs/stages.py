"""Stages that misbehave, and a job that runs one."""

import os
import time
from pathlib import Path

from workers.errors import BadInput


def handler(attempt):
    attempt.stage("Trying", f"tests.jobs.stages:{attempt.job.arguments['stage']}", 1, reuse="same")
    with attempt.finishing() as job:
        job.result_url = "/made/"


def quick(out):
    print("noise from a library")
    return {"answer": 42}


def refuse(out):
    raise BadInput("Mend the file.")


def crash(out):
    raise KeyError("a bug")


def run_out_of_memory(out):
    os.kill(os.getpid(), 9)


def hang(out):
    Path(os.environ["LOOKALIKE_HOME"], "hanging").write_text(str(os.getpid()))
    time.sleep(120)
