"""The jobs that expand a seed into an audience, refresh it, and make a new seed of one of its groups."""

from django.utils import timezone

from audiences.jobs.attempt import Attempt
from audiences.models import Audience, Folder, Seed
from audiences.seeds.models import made_by
from audiences.seeds.tasks import find_people, match_file, run_rule, save_seed, seed_of
from workers.errors import BadInput


def expand(attempt: Attempt) -> None:
    chosen, people = attempt.job.arguments, find_people(attempt, until=0.1)
    audience = Audience(
        **made_by(attempt.job),
        **{name: chosen[name] for name in ("name", "method", "size", "options")},
        **{role: match_file(attempt, role, until=0.15) for role in ("exclude", "unlike")},
    )
    _rank(attempt, audience, people, [seed.folder for seed in _excluded_seeds(audience)])
    with attempt.finishing() as job:
        audience.seed = seed_of(job, people)
        audience.save()
        job.result_url = audience.get_absolute_url()


def refresh(attempt: Attempt) -> None:
    audiences = Audience.objects.filter(pk=attempt.job.arguments["audience"])
    if not (audience := audiences.first()) or not (audience.seed or audience.method == Audience.PREDICTED):
        raise BadInput("The audience or its seed has been deleted, so it cannot be refreshed.")
    seeds, before = [audience.seed, *_excluded_seeds(audience)] if audience.seed else [], audience.folder
    for seed in seeds:
        seed.folder = run_rule(attempt, seed.rule, until=0.15) if seed.rule else seed.folder
    if seeds:
        _rank(attempt, audience, seeds[0].folder, [seed.folder for seed in seeds[1:]])
    else:
        from audiences.predictions.tasks import rank_by_intent  # Not at the top, where it would slow every `expand`.

        rank_by_intent(attempt, audience)
    with attempt.finishing() as job:
        Seed.objects.bulk_update([seed for seed in seeds if seed.rule], ["folder"])
        fresh = {name: getattr(audience, name) for name in ("folder", "build", "loaded_at", "seed_match")}
        audiences.update(previous=before, refreshed_at=timezone.now(), **fresh)
        job.result_url = audience.get_absolute_url()


def _excluded_seeds(audience: Audience) -> list[Seed]:
    wanted = audience.options.get("excluded_seeds", [])
    if len(seeds := list(Seed.objects.filter(pk__in=wanted))) < len(wanted):
        raise BadInput("A seed that this audience must leave out has been deleted. Make the audience again.")
    return seeds


def _rank(attempt: Attempt, audience: Audience, people: Folder, excluded: list[Folder]) -> None:
    build, options = audience.universe.serving_build(), audience.options
    filters = {name: options.get(name) for name in ("countries", "active_days")}
    audience.build, audience.loaded_at, audience.seed_match = build, build.version.created_at, people.summary
    audience.folder = attempt.stage(
        "Ranking everyone",
        "workers.expansion.expand:expand",
        until=1,
        light=True,
        build=build.folder,
        seed=people.path,
        method=audience.method,
        size=audience.size,
        exclude=audience.exclude and audience.exclude.path,
        unlike=audience.unlike and audience.unlike.path,
        weigh=options.get("weigh", True),
        restricted=options.get("restricted", False),
        allow_sensitive=audience.universe.allow_sensitive,
        excluded_seeds=[folder.path for folder in excluded],
        filters={"version": build.version.folder.path, **filters} if any(filters.values()) else None,
    )


def seed_from_group(attempt: Attempt) -> None:
    arguments = attempt.job.arguments
    if not (audience := Audience.objects.filter(pk=arguments["audience"]).first()):
        raise BadInput("That audience has been deleted.")
    function = "workers.reports.report:extract_group"
    save_seed(
        attempt,
        attempt.stage("Taking the group", function, 1, expansion=audience.folder.path, group=arguments["group"]),
    )
