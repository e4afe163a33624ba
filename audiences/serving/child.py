"""The site's end of one running `workers/core/model_process.py`."""

import subprocess
import weakref
from multiprocessing.connection import Connection, Pipe
from typing import Any

from audiences.core.jobs.process import child_environment
from workers.core.model_process import COMMAND
from workers.core.stage_process import STDERR

# A request's arrays are too small to share among threads, and waking threads makes the slowest requests slower.
ONE_CPU_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


class NotReady(Exception):
    """The model cannot answer just now. The message is for the caller."""


class Died(NotReady):
    """The model's process ended before it answered."""


class Child:
    """A subprocess and the connection to it. It is killed by `stop`, or once nothing refers to this object."""

    def __init__(self) -> None:
        self.connection, child_end = Pipe()
        with child_end:
            self.popen = subprocess.Popen(
                [*COMMAND, str(child_end.fileno())],
                pass_fds=[child_end.fileno()],
                stdin=subprocess.PIPE,  # Nothing is written to it. The child ends when it closes.
                stdout=STDERR,  # Whatever libraries print joins the site's log.
                process_group=0,
                env=child_environment() | ONE_CPU_THREAD,
            )
        self.stop = weakref.finalize(self, _kill, self.popen, self.connection)

    @property
    def is_alive(self) -> bool:
        return self.popen.poll() is None

    def exchange(self, message: object, timeout: float) -> Any:
        """Send a message and return the reply. A child that gives none within `timeout` seconds is stopped."""
        try:
            self.connection.send(message)
            if self.connection.poll(timeout):
                return self.connection.recv()
        except (OSError, EOFError) as error:
            self.stop()
            raise Died("The model's process stopped, perhaps for want of memory. Try again.") from error
        self.stop()
        raise NotReady(f"The model did not answer within {timeout} seconds. Try again.")


def _kill(popen: "subprocess.Popen[bytes]", connection: Connection) -> None:
    popen.kill()
    popen.wait()
    connection.close()
    if popen.stdin:
        popen.stdin.close()
