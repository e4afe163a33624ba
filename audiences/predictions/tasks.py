"""The job that predicts who will act, or how much they will spend."""

from pathlib import Path

from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.fan_out import Call, side_by_side
from audiences.core.jobs.models import location_of
from audiences.expansions import seed_copies
from audiences.expansions.figures import first_figures
from audiences.expansions.listing import who_is_listed
from audiences.expansions.models import Audience
from audiences.expansions.tasks import refresh_with
from audiences.seeds.models import Seed
from audiences.seeds.tasks import match_file
from audiences.universes.history import history_of
from audiences.universes.models import made_by
from workers.predictions import AUTO, MODELS
from workers.predictions.stages import (
    MAKE_EXAMPLES,
    PREDICT,
    PREDICT_VALUE,
    TRAIN_PREDICTION_MODEL,
    ExamplesInput,
    PredictInput,
    PredictionModelInput,
    ValueInput,
)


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
    excluded = seed_copies.excluded_seeds(audience)
    _rank(attempt, audience, excluded)
    audience.figures = first_figures(attempt, audience)
    with attempt.finishing() as job:
        seed_copies.save_with_seeds(audience, excluded)
        job.result_url = audience.get_absolute_url()


def refresh(attempt: Attempt) -> None:
    refresh_with(attempt, lambda attempt, audience, _, excluded: _rank(attempt, audience, excluded))


def _rank(attempt: Attempt, audience: Audience, excluded: list[Seed]) -> None:
    version = audience.universe.latest_version
    tables = version.folder.location
    history = location_of(history_of(attempt, version, until=0.1))
    listed = who_is_listed(attempt, audience, version, [seed.folder for seed in excluded])
    chosen = audience.options
    if chosen.get("value"):
        audience.folder = attempt.run_and_store(
            PREDICT_VALUE, ValueInput(tables, history, chosen["days"], listed), until=1
        )
    else:
        given = ExamplesInput(tables, history, chosen["event"], chosen["days"], audience.universe.feature_options())
        examples = attempt.run_and_store(MAKE_EXAMPLES, given, until=0.25).location
        models = _train(attempt, examples, chosen["model"])
        audience.folder = attempt.run_and_store(
            PREDICT, PredictInput(tables, history, examples, models, listed), until=1
        )
    audience.loaded_at = version.created_at
    audience.seed_match = dict.fromkeys(("rows", "matched"), audience.folder.summary["actors"])


def _train(attempt: Attempt, examples: Path, model: str) -> dict[str, Path]:
    names = list(MODELS) if model == AUTO else [model]
    calls = [
        Call(TRAIN_PREDICTION_MODEL, PredictionModelInput(examples, name), f"Learning, model {number} of {len(names)}")
        for number, name in enumerate(names, 1)
    ]
    trained = side_by_side(attempt, calls, until=0.95)
    return {name: folder.location for name, folder in zip(names, trained, strict=True)}
