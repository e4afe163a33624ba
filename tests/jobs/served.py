"""A served model that loads at once, and misbehaves when asked to."""

import os
import time
from dataclasses import dataclass

from workers.core.errors import BadInput
from workers.core.served_models import ServedModel


@dataclass(frozen=True)
class EchoSetup:
    policy: str = "first"


ECHO = ServedModel(EchoSetup, str, int, "tests.jobs.served")


@ECHO.implement
def load(setup):
    return answer_with_process_id


def answer_with_process_id(request):
    print("noise from a library")
    if request == "refuse":
        raise BadInput("Mend the request.")
    if request == "crash":
        raise KeyError("a bug")
    if request == "hang":
        time.sleep(120)
    return os.getpid()
