"""Several processes train one network, each on its part of every batch, through torch.distributed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed, nn

from workers.clicks import Training
from workers.clicks.stages import FOLLOW, ClickModelInput, FollowInput
from workers.core.errors import BadInput
from workers.core.matrices import Array
from workers.core.parallel import THREADS
from workers.core.stage_process import COMMAND, request_line

PATIENCE = timedelta(minutes=10)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def own_part(self, batch: Array) -> Array:
        return batch[self.rank :: self.size]

    def share(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True) if self.size > 1 else network

    def agreed(self, figure: float) -> float:
        """The first process's, so that all stop at the same step."""
        figures = [figure]
        if self.size > 1:
            distributed.broadcast_object_list(figures)
        return figures[0]


@contextmanager
def helped(model: str, source: Path, training: Training, machine: int = 0) -> Iterator[Team]:
    """Start this machine's other processes, and be its first."""
    if training.processes * training.machines == 1:
        yield Team()
        return
    first = machine * training.processes
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as helpers:
        address = f"tcp://{training.rendezvous}" if training.rendezvous else f"file://{scratch}/rendezvous"
        for rank in range(first + 1, first + training.processes):
            helper = helpers.enter_context(
                subprocess.Popen(
                    COMMAND,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    text=True,
                )
            )
            helpers.callback(helper.kill)
            given = FollowInput(ClickModelInput(source, model, training), rank, address)
            print(request_line(FOLLOW, Path(scratch), given), end="", file=helper.stdin, flush=True)
        with joined(training, first, address) as team:
            yield team


@contextmanager
def joined(training: Training, rank: int, address: str) -> Iterator[Team]:
    team = Team(rank, training.processes * training.machines)
    torch.set_num_threads(max(1, THREADS // training.processes))
    if not training.rendezvous and sys.platform == "linux":  # One machine needs no port that others could reach.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    try:
        # Gloo serves processors and GPUs alike, and these networks are too small for NCCL to matter.
        distributed.init_process_group("gloo", address, PATIENCE, team.size, rank)
    except (distributed.DistError, ValueError) as error:
        raise BadInput(
            f"The {team.size} processes did not all meet at {address}: {str(error).splitlines()[0]}"
        ) from None
    try:
        yield team
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
