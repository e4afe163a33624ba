"""The job that measures a test's lift."""

from audiences.jobs.attempt import Attempt
from audiences.models import Experiment
from workers.errors import BadInput
from workers.manifest import read_manifest


def measure(attempt: Attempt) -> None:
    experiments = Experiment.objects.filter(pk=attempt.job.arguments["experiment"])
    if not (experiment := experiments.first()):
        raise BadInput("That test has been deleted.")
    out = attempt.compute(
        "Measuring the lift",
        "workers.exports.conversions:measure",
        until=1,
        exports=[export.folder.path for export in experiment.exports.all()],
        identity=experiment.universe.identity.path,
        version=experiment.universe.latest_version.folder.path,
        file=attempt.file("conversions"),
        **attempt.job.arguments["asked"],
    )
    with attempt.finishing() as job:
        experiments.update(result=read_manifest(out))
        job.result_url = experiment.get_absolute_url()
