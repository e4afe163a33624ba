"""Stages that misbehave, and a job that runs one."""

import os
import time
from pathlib import Path

from workers.errors import BadInput


def handler(attempt):
    attempt.stage("Trying", f"tests.jobs.stages:{attempt.job.arguments['stage']}", 1, reuse="same")
    with attempt.finishing() as job:
        job.result_url = "/made/"


def fan_out(attempt):
    from audiences.jobs.fan_out import Stage, side_by_side  # A stage's own process has no Django.

    stages = [Stage(name, f"tests.jobs.stages:{name}", [n]) for n, name in enumerate(attempt.job.arguments["stages"])]
    folders = side_by_side(attempt, stages, until=1)
    with attempt.finishing() as job:
        job.outcome = str([folder.summary["answer"] for folder in folders])


def quick(out):
    print("noise from a library")
    return {"answer": 42}


def refuse(out):
    raise BadInput("Mend the file.")


def crash(out):
    raise KeyError("a bug")


def run_out_of_memory(out):
    os.kill(os.getpid(), 9)


def ask_too_much(out):
    bytearray(2**60)


def fill_the_disk(out):
    Path("/dev/full").write_text("half a result")


def hang(out):
    Path(os.environ["LOOKALIKE_HOME"], "hanging").write_text(str(os.getpid()))
    time.sleep(120)
