"""The stages of the processes that help the first one to train a network."""

from pathlib import Path

import torch

from workers.clicks.distributed import Team, helped, joined
from workers.clicks.fitting import Fitted
from workers.clicks.stages import ASSIST, FOLLOW, AssistInput, ClickModelInput, FollowInput
from workers.clicks.train import kept_rows
from workers.core.stages import NoResult
from workers.features.training_set import TrainingSet


@FOLLOW.implement
def follow(out: Path, given: FollowInput) -> NoResult:
    training = given.trained.training
    if torch.cuda.is_available():
        torch.cuda.set_device(given.rank % training.processes % torch.cuda.device_count())
    with joined(training, given.rank, given.address) as team:
        _train(team, given.trained)
    return {}


@ASSIST.implement
def assist(out: Path, given: AssistInput) -> NoResult:
    trained = given.trained
    with helped(trained.model, trained.training_set, trained.training, given.machine) as team:
        _train(team, trained)
    return {}


def _train(team: Team, given: ClickModelInput) -> None:
    data = TrainingSet.load(given.training_set)
    Fitted(given.model, data.schema).fit_among(team, data, kept_rows(data, given.training), given.training)
