"""The jobs that train a ranker, and that score a file with one."""

import shutil
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from audiences.jobs.attempt import Attempt
from audiences.jobs.fan_out import Stage, side_by_side
from audiences.models import Folder, Job, Ranker, Universe, Version
from audiences.ranking import logs
from audiences.ranking.lifecycle import promote
from audiences.universes.building import make_vectors
from workers.errors import BadInput
from workers.features import Options
from workers.manifest import read_manifest
from workers.rankers import AUTO, AUTO_MEMBERS, MEMBER_TITLES, NEWCOMERS, Training
from workers.settings import Settings


def feature_options(universe: Universe, **chosen: Any) -> dict[str, Any]:
    settings = Settings(**universe.settings)
    return asdict(Options(event_weights=settings.event_weights, **settings.policy.as_settings(), **chosen))


def vectors_before(attempt: Attempt, version: Version, moment: str | None, until: float) -> Folder | None:
    """None where nothing was known by then, or where events without times might be from later."""
    events = version.folder.summary["tables"].get("events")
    if moment and events and not any(column["name"] == "timestamp" for column in events["columns"]):
        return None
    try:
        return make_vectors(attempt, version, Settings(**version.universe.settings), until, before=moment).fused
    except BadInput as error:
        attempt.log(f"Going on without lookalike vectors: {error}")
        return None


def train(attempt: Attempt) -> None:
    universe, chosen = attempt.job.universe, attempt.job.arguments
    assert universe
    source = _training_set(attempt, universe, chosen)
    training = {field.name: chosen.get(field.name, field.default) for field in fields(Training)}
    with attempt.fenced():  # For `assist`, on other machines.
        Job.objects.filter(pk=attempt.job.pk).update(arguments={**chosen, "source": source.key, "training": training})
    stages = {
        name: Stage(
            f"Training {MEMBER_TITLES[name]}",
            "workers.rankers.train:train_model",
            [source.key, name, training],
            {"source": source, "model": name, "training": training},
        )
        for name in ([*AUTO_MEMBERS, NEWCOMERS] if chosen["model"] == AUTO else [chosen["model"]])
    }
    models = dict(zip(stages, side_by_side(attempt, list(stages.values()), until=0.97), strict=True))
    inputs = {"source": source, "models": models, "sampled": training["negatives"] != "all"}
    folder = attempt.stage("Judging it", "workers.rankers.train:make_ranker", 1, light=True, **inputs)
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
    version, function = universe.latest_version, "workers.features.training_set:make_training_set"
    options = feature_options(universe, **{name: chosen[name] for name in ("lag_minutes", "session_gap_hours")})
    reuse = [version.folder.key, options, logs.state(universe), chosen["lookalike_vector"] and universe.settings]
    reuse.append(universe.policy.cache_key())
    if earlier := attempt.earlier(function, reuse):
        return earlier
    live = logs.hand_over(universe, attempt.scratch / "live", with_served=True)
    inputs: dict[str, Any] = {
        "version": version.folder,
        "options": options,
        "identity": universe.identity,
        "live": live,
    }
    checked = attempt.compute("Checking the log", "workers.features.training_set:check_log", 0.02, True, **inputs)
    until = read_manifest(checked)["vectors_until"]
    build = vectors_before(attempt, version, until, until=0.35) if chosen["lookalike_vector"] else None
    return attempt.stage("Making features", function, 0.45, reuse, vectors_until=until, build=build, **inputs)


def ranker_named(universe: Universe, model: str | None) -> Ranker:
    """The latest of that model, or else the one that serves."""
    if ranker := universe.rankers.filter(model=model).first() if model else Ranker.promoted(universe):
        return ranker
    raise BadInput(f"{universe} has no {f'{model} ' if model else ''}ranker. Train one first.")


def rank(attempt: Attempt) -> None:
    universe, chosen = attempt.job.universe, attempt.job.arguments
    assert universe
    out = attempt.compute(
        "Scoring candidates",
        "workers.rankers.scoring:rank_file",
        until=1,
        light=True,
        ranker=ranker_named(universe, chosen["model"]).folder,
        version=universe.latest_version.folder,
        identity=universe.identity,
        live=logs.hand_over(universe, attempt.scratch / "live"),
        file=attempt.file("candidates"),
        recipe=universe.recipe,
        mix=chosen["mix"],
        policy=universe.policy.as_settings(),
    )
    hand_back(attempt, out)


def hand_back(attempt: Attempt, out: Path) -> None:
    """A result that names people goes straight to the command that asked, and is never stored."""
    shutil.copytree(out, attempt.job.arguments["result"], dirs_exist_ok=True, copy_function=shutil.move)
    with attempt.finishing():
        pass
