"""The stages of the processes that help the first one to train a network."""

from pathlib import Path

import torch

from workers.clicks.distributed import ProcessGroup, join_group, start_group
from workers.clicks.fitting import NetworkModel
from workers.clicks.stages import ASSIST, FOLLOW, AssistInput, ClickModelInput, FollowInput
from workers.clicks.train import kept_rows
from workers.core.stages import NoResult
from workers.features.training_set import TrainingSet


@FOLLOW.implement
def follow(out: Path, given: FollowInput) -> NoResult:
    training = given.trained.training
    if torch.cuda.is_available():
        torch.cuda.set_device(given.rank % training.processes % torch.cuda.device_count())
    with join_group(training, given.rank, given.address) as group:
        _train(group, given.trained)
    return {}


@ASSIST.implement
def assist(out: Path, given: AssistInput) -> NoResult:
    trained = given.trained
    with start_group(trained.model, trained.training_set, trained.training, given.machine) as group:
        _train(group, trained)
    return {}


def _train(group: ProcessGroup, given: ClickModelInput) -> None:
    data = TrainingSet.load(given.training_set)
    NetworkModel(given.model, data.schema).fit_in_group(group, data, kept_rows(data, given.training), given.training)
