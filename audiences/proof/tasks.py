"""The job that measures a test's lift."""

from dataclasses import asdict
from datetime import date

from django.utils import timezone

from audiences.jobs.attempt import Attempt
from audiences.models import Experiment
from audiences.universes.questions import ask, recipe_so_far
from workers.errors import BadInput
from workers.manifest import read_manifest
from workers.reading.proposing.conversions import for_later_files


def measure(attempt: Attempt) -> None:
    experiments = Experiment.objects.filter(pk=attempt.job.arguments["experiment"])
    if not (experiment := experiments.first()):
        raise BadInput("That test has been deleted.")
    asked = attempt.job.arguments["asked"]
    start = date.fromisoformat(asked["start"])
    end = date.fromisoformat(asked["end"])
    version = experiment.universe.latest_version
    recipe = recipe_so_far(attempt.job)
    # A file has nothing from after its upload, however long a question about it has waited.
    asked_at = attempt.job.created_at
    out = attempt.compute(
        "Measuring the lift",
        "workers.lift.measure:measure",
        until=1,
        cohorts=[[folder, day.isoformat()] for folder, day in experiment.stored_cohorts()],
        identity=experiment.universe.identity.path,
        version=version.folder.path,
        file=attempt.file("conversions"),
        recipe=asdict(recipe),
        timing={
            "today": timezone.localdate(asked_at).isoformat(),
            "loaded": timezone.localdate(version.created_at).isoformat(),
            "no_verdict": experiment.why_no_verdict(start, end, asked_at),
        },
        review=bool(attempt.job.arguments.get("ask")),
        **asked,
    )
    result = read_manifest(out)
    if "question" in result:
        ask(attempt, out, result["question"])
    result["currency"] = experiment.universe.currency or (result["receipt"] or {}).get("currency")
    result["measured_on"] = timezone.localdate().isoformat()
    with attempt.finishing() as job:
        for current in experiments.select_for_update():
            current.record(result, asdict(for_later_files(recipe)))
        job.result_url = experiment.get_absolute_url()
