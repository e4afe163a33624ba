"""The jobs that expand a seed into an audience, and make a new seed of one of its groups."""

from audiences.jobs.attempt import Attempt
from audiences.models import Audience
from audiences.seeds.models import made_by
from audiences.seeds.tasks import find_people, match_file, save_seed, seed_of
from workers.errors import BadInput


def expand(attempt: Attempt) -> None:
    universe, arguments = attempt.job.universe, attempt.job.arguments
    assert universe
    build, people = universe.serving_build(), find_people(attempt, until=0.1)
    lists = {role: folder.path for role in ("exclude", "unlike") if (folder := match_file(attempt, role, until=0.15))}
    ranking = attempt.stage(
        "Ranking everyone",
        "workers.expansion.expand:expand",
        until=1,
        light=True,
        build=build.folder.path,
        seed=people.path,
        **{name: arguments[name] for name in ("method", "size", "weigh")},
        **lists,
    )
    with attempt.finishing() as job:
        audience = Audience.objects.create(
            **made_by(job),
            **{name: arguments[name] for name in ("name", "method", "size")},
            seed=seed_of(job, people),
            seed_match=people.summary,
            build=build,
            folder=ranking,
        )
        job.result_url = audience.get_absolute_url()


def seed_from_group(attempt: Attempt) -> None:
    arguments = attempt.job.arguments
    if not (audience := Audience.objects.filter(pk=arguments["audience"]).first()):
        raise BadInput("That audience has been deleted.")
    function = "workers.reports.report:extract_group"
    save_seed(
        attempt,
        attempt.stage("Taking the group", function, 1, expansion=audience.folder.path, group=arguments["group"]),
    )
