"""The jobs that train a ranker, and that score a file with one."""

from dataclasses import asdict, fields, replace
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


def train(attempt: Attempt) -> None:
    universe = attempt.job.universe
    chosen = attempt.job.arguments
    assert universe
    training_set = _training_set(attempt, universe, chosen)
    training = Training(**{field.name: chosen[field.name] for field in fields(Training) if field.name in chosen})
    with attempt.fenced():  # For `assist`, on other machines.
        shared = {"source": training_set.key, "training": asdict(training)}
        Job.objects.filter(pk=attempt.job.pk).update(arguments=chosen | shared)

    names = [*AUTO_MEMBERS, NEWCOMERS] if chosen["model"] == AUTO else [chosen["model"]]
    calls = [
        Call(
            TRAIN_CLICK_MODEL, ClickModelInput(training_set.location, name, training), f"Training {MEMBER_TITLES[name]}"
        )
        for name in names
    ]
    trained = side_by_side(attempt, calls, until=0.97)
    models = {name: model.location for name, model in zip(names, trained, strict=True)}
    given = RankerInput(training_set.location, models, sampled=training.negatives != "all")
    folder = attempt.run_and_store(MAKE_RANKER, given, until=1)
    with attempt.finishing() as job:
        options = {
            name: value
            for name, value in chosen.items()
            if name not in ("model", "paths", "source", "training", "rendezvous")
        }
        ranker = Ranker.objects.create(
            universe=universe, model=chosen["model"], options=options, folder=folder, job=job, account=job.account
        )
        if not Ranker.promoted(universe):
            promote(ranker, job.account)
        job.result_url = ranker.get_absolute_url()


def _training_set(attempt: Attempt, universe: Universe, chosen: dict[str, Any]) -> Folder:
    version = universe.latest_version
    options = replace(
        universe.feature_options(), lag_minutes=chosen["lag_minutes"], session_gap_hours=chosen["session_gap_hours"]
    )
    live = write_logs(universe, attempt.scratch / "live")
    log = LogInput(version.folder.location, universe.identity.location, live, options)
    vectors_until = attempt.run(CHECK_LOG, log, until=0.02).result["vectors_until"]
    build = vectors_before(attempt, version, vectors_until, until=0.35) if chosen["lookalike_vector"] else None
    return attempt.run_and_store(
        MAKE_TRAINING_SET, TrainingSetInput(log, vectors_until, location_of(build)), until=0.45
    )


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
