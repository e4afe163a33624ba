"""The jobs that train a ranker, and that score a file with one."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from audiences.clicks.lifecycle import promote
from audiences.clicks.models import Ranker
from audiences.clicks.training_log import write_logs
from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.fan_out import Call, side_by_side
from audiences.core.jobs.models import Folder, Job, location_of
from audiences.serving.live_events import write_events
from audiences.universes.models import Universe
from audiences.universes.vectors import vectors_before
from workers.clicks import AUTO, AUTO_MEMBERS, MEMBER_TITLES, NEWCOMERS, Training
from workers.clicks.stages import MAKE_RANKER, RANK_FILE, TRAIN_CLICK_MODEL, ClickModelInput, RankerInput, RankFileInput
from workers.features.stages import CHECK_LOG, MAKE_TRAINING_SET, LogInput, TrainingSetInput
from workers.reading.recipe import Recipe

# The arguments of a training job that are not saved among its ranker's options.
NOT_OPTIONS = ("model", "paths", "source", "training", "rendezvous")


def train(attempt: Attempt) -> None:
    universe = attempt.job.universe
    chosen = attempt.job.arguments
    assert universe
    training_set = _training_set(attempt, universe, chosen)
    training = Training(**{field.name: chosen[field.name] for field in fields(Training) if field.name in chosen})
    with attempt.fenced():  # The `assist` command reads these, to join the training from another machine.
        shared = {"source": training_set.key, "training": asdict(training)}
        Job.objects.filter(pk=attempt.job.pk).update(arguments=chosen | shared)

    models = _train_models(attempt, chosen["model"], training_set, training)
    given = RankerInput(training_set.location, models, sampled=training.negatives != "all")
    folder = attempt.run_and_store(MAKE_RANKER, given, until=1)
    options = {name: value for name, value in chosen.items() if name not in NOT_OPTIONS}
    with attempt.finishing() as job:
        ranker = Ranker.objects.create(
            universe=universe, model=chosen["model"], options=options, folder=folder, job=job, account=job.account
        )
        if not Ranker.promoted(universe):
            promote(ranker, job.account)
        job.result_url = ranker.get_absolute_url()


def _train_models(attempt: Attempt, model: str, training_set: Folder, training: Training) -> dict[str, Path]:
    """Train the chosen model, or each member of the automatic ranker. Returns their folders by name."""
    names = [*AUTO_MEMBERS, NEWCOMERS] if model == AUTO else [model]
    calls = []
    for name in names:
        given = ClickModelInput(training_set.location, name, training)
        calls.append(Call(TRAIN_CLICK_MODEL, given, f"Training {MEMBER_TITLES[name]}"))
    folders = side_by_side(attempt, calls, until=0.97)
    return {name: folder.location for name, folder in zip(names, folders, strict=True)}


def _training_set(attempt: Attempt, universe: Universe, chosen: dict[str, Any]) -> Folder:
    version = universe.latest_version
    options = replace(
        universe.feature_options(), lag_minutes=chosen["lag_minutes"], session_gap_hours=chosen["session_gap_hours"]
    )
    live = write_logs(universe, attempt.scratch / "live")
    log = LogInput(version.folder.location, universe.identity.location, live, options)
    vectors_until = attempt.run(CHECK_LOG, log, until=0.02).result["vectors_until"]
    build = vectors_before(attempt, version, vectors_until, until=0.35) if chosen["lookalike_vector"] else None
    given = TrainingSetInput(log, vectors_until, location_of(build))
    return attempt.run_and_store(MAKE_TRAINING_SET, given, until=0.45)


def rank(attempt: Attempt) -> None:
    universe = attempt.job.universe
    assert universe
    chosen = attempt.job.arguments
    given = RankFileInput(
        ranker=Ranker.named(universe, chosen["model"]).folder.location,
        version=universe.latest_version.folder.location,
        identity=universe.identity.location,
        live=write_events(universe, attempt.scratch / "live"),
        file=attempt.required_file("candidates"),
        recipe=Recipe.parse(universe.recipe),
        mix=chosen["mix"],
        policy=universe.policy,
    )
    attempt.hand_back(attempt.run(RANK_FILE, given, until=1).path)
