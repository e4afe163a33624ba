"""The jobs that expand a seed into an audience, refresh it, and make a new seed of one of its groups."""

from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone

from audiences.accounts import access
from audiences.jobs.attempt import Attempt
from audiences.models import Audience, Folder, LiveEvent, Seed, Universe
from audiences.seeds.models import made_by
from audiences.seeds.tasks import find_people, match_file, run_rule, save_seed, seed_of
from audiences.universes.history import history_of
from workers.errors import BadInput
from workers.seeds.item_exclusions import HAS_OR_BLOCKS
from workers.seeds.rules import items_called


def expand(attempt: Attempt) -> None:
    # Before the seed is read, so that a correction made from here on marks the audience as stale.
    started_at = timezone.now()
    chosen = attempt.job.arguments
    seed = Seed.objects.filter(pk=chosen.get("seed")).first()
    people = find_people(attempt, until=0.1)
    audience = Audience(
        created_at=started_at,
        **made_by(attempt.job),
        **{name: chosen[name] for name in ("name", "method", "size", "options")},
        **{role: match_file(attempt, role, until=0.15) for role in ("exclude", "unlike")},
    )
    excluded = audience.excluded_seeds()
    _rank(attempt, audience, people, excluded)
    with attempt.finishing() as job:
        audience.seed = seed_of(job, people)
        audience.save_with_seeds([seed, *excluded] if seed else excluded)
        job.result_url = audience.get_absolute_url()


def refresh(attempt: Attempt) -> None:
    started_at = timezone.now()
    audiences = Audience.objects.filter(pk=attempt.job.arguments["audience"])
    if not (audience := audiences.first()):
        raise BadInput("The audience has been deleted.")
    own_seed = audience.own_seed()
    if not own_seed and audience.method != Audience.PREDICTED:
        raise BadInput("This audience's seed has been deleted, so it cannot be refreshed. Make the audience again.")
    before = audience.folder
    excluded = audience.excluded_seeds()
    seeds = [own_seed, *excluded] if own_seed else excluded
    by_rule = [seed for seed in seeds if seed.rule]
    for seed in by_rule:
        seed.folder = run_rule(attempt, seed.rule, until=0.15)
    if own_seed:
        _rank(attempt, audience, own_seed.folder, excluded)
    else:
        from audiences.predictions.tasks import rank_by_prediction  # At the top, it would slow every `expand`.

        rank_by_prediction(attempt, audience, excluded)
    with attempt.finishing() as job:
        _save_picked(audience, by_rule)
        fresh = {name: getattr(audience, name) for name in ("folder", "build", "loaded_at", "seed_match")}
        audiences.update(previous=before, refreshed_at=_up_to_date_at(seeds, started_at), **fresh)
        job.result_url = audience.get_absolute_url()


def _save_picked(audience: Audience, by_rule: list[Seed]) -> None:
    """A handed-over audience follows the rule, and leaves the other team's seed as it is."""
    for picked in by_rule:
        # Read again, since another audience's refresh may have saved the same people meanwhile.
        if seed := Seed.objects.filter(pk=picked.pk, team=audience.team_id).first():
            seed.replace_people(picked.folder)
        for copy in audience.seed_copies.all():
            if copy.rule == picked.rule:
                audience.seed_copies.filter(pk=copy.pk).update(folder=picked.folder)


def _up_to_date_at(seeds: list[Seed], started_at: datetime) -> datetime:
    """A refresh runs each rule itself, but misses a correction of a file that is made after it has started."""
    from_files = [seed.pk for seed in seeds if not seed.rule]
    if Seed.objects.filter(pk__in=from_files, corrected_at__gt=started_at).exists():
        return started_at
    return timezone.now()


def _rank(attempt: Attempt, audience: Audience, people: Folder, excluded: list[Seed]) -> None:
    build = audience.universe.serving_build()
    options = audience.options
    audience.build = build
    audience.loaded_at = build.version.created_at
    audience.seed_match = people.summary
    chosen = audience.who_is_listed(build.version, excluded)
    if item := options.get("item"):
        chosen["excluded_seeds"].append(_buyers_and_blockers(attempt, audience.universe, item))
    audience.folder = attempt.stage(
        "Ranking everyone",
        "workers.expansion.expand:expand",
        until=1,
        light=True,
        build=build.folder,
        history=history_of(attempt, build.version, until=0.2),
        seed=people.path,
        method=audience.method,
        unlike=audience.unlike,
        weigh=options.get("weigh", True),
        restricted=options.get("restricted", False),
        policy=audience.universe.policy.as_settings(),
        list_seed=bool(item),
        **chosen,
    )


def _buyers_and_blockers(attempt: Attempt, universe: Universe, item: str) -> Folder:
    """By the latest tables, built or not, and by the live events."""
    records = universe.records(universe.latest_version)
    of_item = Q(item_id__in=items_called(records, item).to_list(), event__in=HAS_OR_BLOCKS)
    live = LiveEvent.objects.filter(of_item | Q(event__regex="^(un)?block_"), universe=universe).order_by("pk")
    return attempt.stage(
        "Finding who has the item, or blocked it",
        "workers.seeds.item_exclusions:find_buyers_and_blockers",
        until=0.15,
        light=True,
        identity=universe.identity,
        item=item,
        live=[[one.person, one.item_id, one.event, f"{one.at:%Y-%m-%d %H:%M:%S.%f}"] for one in live],
        **vars(records),
    )


def seed_from_group(attempt: Attempt) -> None:
    arguments = attempt.job.arguments
    if not (audience := Audience.objects.filter(pk=arguments["audience"]).first()):
        raise BadInput("That audience has been deleted.")
    if not access.reaches_seed(audience):
        raise BadInput("That audience's seed belongs to another team.")
    function = "workers.reports.report:extract_group"
    seed = audience.own_seed()
    sources: dict[str, Any] = {"expansion": audience.folder, "seed": seed and seed.folder}
    save_seed(attempt, attempt.stage("Taking the group", function, 1, group=arguments["group"], **sources))
