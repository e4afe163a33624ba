"""The job that expands a seed into an audience."""

from audiences.jobs.attempt import Attempt
from audiences.models import Audience, Seed
from audiences.seeds.models import made_by
from audiences.seeds.tasks import match_file
from workers.errors import BadInput


def expand(attempt: Attempt) -> None:
    """The site names a seed that is already matched. A command brings its file, and the seed is made here."""
    universe, arguments = attempt.job.universe, attempt.job.arguments
    assert universe
    build = universe.serving_build()
    seed = Seed.objects.filter(pk=arguments.get("seed")).first()
    people = seed.folder if seed else match_file(attempt, "seed", until=0.15)
    if not people:
        raise BadInput("The seed has been deleted. Upload it again.")
    exclude = match_file(attempt, "exclude", until=0.25)
    ranking = attempt.stage(
        "Ranking everyone",
        "workers.expansion.expand:expand",
        until=1,
        light=True,
        build=build.folder.path,
        seed=people.path,
        exclude=exclude and exclude.path,
        method=arguments["method"],
    )
    with attempt.finishing() as job:
        if not seed:
            seed = Seed.objects.create(name=arguments["name"], folder=people, **made_by(job))
        audience = Audience.objects.create(
            **made_by(job),
            **{name: arguments[name] for name in ("name", "method", "size")},
            seed=Seed.objects.filter(pk=seed.pk).first(),
            seed_match=people.summary,
            build=build,
            folder=ranking,
        )
        job.result_url = audience.get_absolute_url()
