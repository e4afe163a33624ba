"""The job that predicts who will act, or how much they will spend."""

from typing import Any

from audiences.jobs.attempt import Attempt
from audiences.jobs.fan_out import Stage, side_by_side
from audiences.models import Audience, Folder, Seed, Version
from audiences.ranking.tasks import feature_options
from audiences.seeds.models import made_by
from audiences.seeds.tasks import match_file
from audiences.universes.history import history_of
from workers.intent import AUTO, MODELS


def predict(attempt: Attempt) -> None:
    chosen = attempt.job.arguments
    options = {name: chosen.get(name) for name in ("event", "days", "model", "value")}
    audience = Audience(
        **made_by(attempt.job),
        name=chosen["name"],
        size=chosen["size"],
        method=Audience.PREDICTED,
        options=options | chosen.get("filters", {}),
        exclude=match_file(attempt, "exclude", until=0.02),
    )
    excluded = audience.excluded_seeds()
    rank_by_prediction(attempt, audience, excluded)
    with attempt.finishing() as job:
        audience.save_with_seeds(excluded)
        job.result_url = audience.get_absolute_url()


def rank_by_prediction(attempt: Attempt, audience: Audience, excluded: list[Seed]) -> None:
    version = audience.universe.latest_version
    history = history_of(attempt, version, until=0.1)
    inputs: dict[str, Any] = {
        "version": version.folder,
        "history": history,
        **audience.who_is_listed(version, excluded),
    }
    if audience.options.get("value"):
        function = "workers.intent.value:predict_value"
        inputs["days"] = audience.options["days"]
    else:
        function = "workers.intent.predict:predict"
        inputs |= _train(attempt, audience, version, history)
    audience.folder = attempt.stage("Ranking everyone", function, 1, light=True, **inputs)
    audience.loaded_at = version.created_at
    audience.seed_match = dict.fromkeys(("rows", "matched"), audience.folder.summary["actors"])


def _train(attempt: Attempt, audience: Audience, version: Version, history: Folder | None) -> dict[str, Any]:
    """The examples, and each model that was trained on them."""
    chosen = audience.options
    asked = {"options": feature_options(audience.universe), "event": chosen["event"], "days": chosen["days"]}
    source = attempt.stage(
        "Looking back",
        "workers.intent.examples:make_examples",
        0.25,
        [version.folder.key, asked, audience.universe.policy.cache_key()],
        version=version.folder,
        history=history,
        **asked,
    )
    stages = {
        name: Stage(
            f"Training {title}",
            "workers.intent.train:train_model",
            [source.key, name],
            {"source": source, "model": name},
        )
        for name, title in MODELS.items()
        if chosen["model"] in (AUTO, name)
    }
    models = side_by_side(attempt, list(stages.values()), until=0.95)
    return {"source": source, "models": dict(zip(stages, models, strict=True))}
