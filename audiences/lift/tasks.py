"""The job that measures a test's lift."""

from dataclasses import asdict
from datetime import date

from django.utils import timezone

from audiences.core.jobs.attempt import Attempt
from audiences.lift.models import LiftTest
from audiences.universes.questions import ask, recipe_so_far
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.lift.stages import MEASURE_LIFT, MeasureInput
from workers.reading.proposing.conversions import for_later_files


def measure(attempt: Attempt) -> None:
    lift_tests = LiftTest.objects.filter(pk=attempt.job.arguments["experiment"])
    lift_test = lift_tests.first()
    if not lift_test:
        raise BadInput("That test has been deleted.")
    asked = attempt.job.arguments["asked"]
    start = date.fromisoformat(asked["start"])
    end = date.fromisoformat(asked["end"])
    version = lift_test.universe.latest_version
    recipe = recipe_so_far(attempt.job)
    # A file has nothing from after its upload, however long a question about it has waited.
    asked_at = attempt.job.created_at
    given = MeasureInput(
        cohorts=lift_test.stored_cohorts(),
        identity=lift_test.universe.identity.location,
        version=version.folder.location,
        file=attempt.file("conversions"),
        recipe=recipe,
        event=asked["event"],
        start=start,
        end=end,
        cost=asked["cost"],
        asked_on=timezone.localdate(asked_at),
        loaded_on=timezone.localdate(version.created_at),
        no_verdict=lift_test.why_no_verdict(start, end, asked_at),
        review=bool(attempt.job.arguments.get("ask")),
    )
    output = attempt.run(MEASURE_LIFT, given, until=1)
    if "question" in output.result:
        ask(attempt, output.path, output.result["question"])
    result: Summary = dict(output.result)
    result["currency"] = lift_test.universe.currency or (result["receipt"] or {}).get("currency")
    result["measured_on"] = timezone.localdate().isoformat()
    with attempt.finishing() as job:
        for current in lift_tests.select_for_update():
            current.record(result, asdict(for_later_files(recipe)))
        job.result_url = lift_test.get_absolute_url()
