"""The job that predicts who will act."""

from audiences.jobs.attempt import Attempt
from audiences.jobs.fan_out import Stage, side_by_side
from audiences.models import Audience
from audiences.ranking.tasks import feature_options
from audiences.seeds.models import made_by
from workers.intent import AUTO, MODELS


def predict(attempt: Attempt) -> None:
    chosen = attempt.job.arguments
    options = {name: chosen[name] for name in ("event", "days", "model")}
    audience = Audience(
        **made_by(attempt.job), name=chosen["name"], size=chosen["size"], method=Audience.PREDICTED, options=options
    )
    rank_by_intent(attempt, audience)
    with attempt.finishing() as job:
        audience.save()
        job.result_url = audience.get_absolute_url()


def rank_by_intent(attempt: Attempt, audience: Audience) -> None:
    version, chosen = audience.universe.latest_version, audience.options
    asked = {"options": feature_options(audience.universe), "event": chosen["event"], "days": chosen["days"]}
    source = attempt.stage(
        "Looking back",
        "workers.intent.examples:make_examples",
        0.25,
        [version.folder.key, asked],
        version=version.folder,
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
    models = dict(zip(stages, side_by_side(attempt, list(stages.values()), until=0.95), strict=True))
    inputs = {"version": version.folder, "source": source, "models": models}
    audience.folder = attempt.stage("Ranking everyone", "workers.intent.predict:predict", 1, light=True, **inputs)
    audience.loaded_at = version.created_at
    audience.seed_match = dict.fromkeys(("rows", "matched"), audience.folder.summary["actors"])
