"""What becomes of audiences and backtests when their seed is deleted or corrected."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from audiences.core.accounts.models import Team
from audiences.core.jobs.submit import submit
from audiences.core.jobs.tidy import delete_folders, unused_folders
from audiences.expansions import tasks
from audiences.expansions.models import Audience, SeedCopy
from audiences.seeds.models import Seed
from audiences.universes.models import Version
from tests import made_up, pipeline
from tests.api.test_api import with_token
from tests.exports.test_export import download
from workers.exports.members import read_keys

GIVERS, RECEIVERS, OTHERS = (made_up.ids(range(start, start + 12)) for start in (0, 20, 40))


@pytest.fixture
def seed_of(people, universe, planted, stored, tmp_path):
    def seed_of(users):
        match = pipeline.match(planted.version, made_up.seed_file(tmp_path / "seed.csv", map(made_up.number, users)))
        return Seed.objects.create(
            name="A seed", folder=stored(match), universe=universe, team=people.owner.account.team
        )

    return seed_of


@pytest.fixture
def expand(people, work):
    def expand(seed, excluded):
        asked = {"name": "Wide", "size": "100%", "method": "cosine", "excluded_seeds": excluded.pk}
        people.owner.post(seed.get_absolute_url(), asked)
        return work().audience

    return expand


@pytest.fixture
def refresh(people, work):
    def refresh(audience):
        people.owner.post(reverse("refresh-audience", args=[audience.pk]), {"now": 1})
        job = work()
        assert job.status == "done", job.error

    return refresh


@pytest.fixture
def city_seed(people, universe, work):
    """By a rule: whoever lives in city 1."""
    people.owner.post(f"{reverse('new-rule', args=[universe.pk])}?rule=trait", {"trait": "city = city 1"})
    return work().seed


@pytest.fixture
def move(universe, planted, stored, tmp_path_factory):
    """Serve a new version, in which one user has moved."""
    users = made_up.users()

    def move(user, city):
        users[made_up.number(user), "city"] = city
        moved = pipeline.load(tmp_path_factory.mktemp("moved"), after=planted.version, mode="keep", users=users)
        number = universe.latest_version.number + 1
        universe.build.version = Version.objects.create(universe=universe, number=number, folder=stored(moved))
        universe.build.save()

    return move


def stale():
    return [audience for audience in Audience.objects.all() if audience.is_stale]


def members(people, audience):
    return [row["user_id"] for row in download(people.owner, audience)]


def test_an_audience_refreshes_as_before_without_its_seeds(people, seed_of, expand, refresh):
    audience = expand(seed_of(GIVERS), excluded=seed_of(OTHERS))
    before = members(people, audience)
    chosen = list(Seed.objects.values_list("pk", flat=True))
    delete = {"action": "delete_selected", "_selected_action": chosen, "post": "yes"}
    people.admin.post(reverse("admin:audiences_seed_changelist"), delete)
    delete_folders(unused_folders())
    refresh(audience)
    assert not Seed.objects.exists()
    assert members(people, audience) == before
    assert set(before).isdisjoint(GIVERS + OTHERS)


def test_a_deleted_rule_is_still_run_afresh(people, city_seed, move, seed_of, expand, refresh):
    audience = expand(seed_of(GIVERS), city_seed)
    people.owner.post(reverse("delete-seed", args=[city_seed.pk]))
    mover = members(people, audience)[0]
    move(mover, "city 1")
    refresh(audience)
    assert mover not in members(people, audience)


def test_a_rule_that_picks_other_people_marks_the_seeds_other_audiences(
    people, city_seed, move, seed_of, expand, refresh
):
    first = expand(city_seed, excluded=seed_of(OTHERS))
    second = expand(seed_of(GIVERS), excluded=city_seed)
    handed = expand(city_seed, excluded=seed_of(OTHERS))
    Audience.objects.filter(pk=handed.pk).update(team=Team.objects.get(name="theirs"))
    refresh(first)
    assert stale() == []

    mover = members(people, second)[0]
    move(mover, "city 1")
    refresh(first)
    assert stale() == [second]
    assert mover not in members(people, second)
    refresh(second)
    assert stale() == []


def test_the_audience_for_an_item_still_lists_its_seed_when_stale(people, city_seed, seed_of, expand, refresh):
    audience = expand(city_seed, excluded=seed_of(OTHERS))
    Audience.objects.update(options={"item": "i3"})
    refresh(audience)
    before = members(people, audience)
    Seed.objects.update(corrected_at=timezone.now())
    assert stale() == [audience]
    assert members(people, audience) == before


@pytest.mark.parametrize("is_by_rule", [False, True])
def test_a_change_during_a_refresh_marks_it_unless_it_ran_the_same_rule(
    city_seed, seed_of, expand, refresh, monkeypatch, is_by_rule
):
    audience = expand(seed_of(GIVERS), excluded=city_seed)
    changed = city_seed if is_by_rule else audience.seed
    rank = tasks._rank

    def rank_then_change(*arguments):
        rank(*arguments)
        Seed.objects.filter(pk=changed.pk).update(corrected_at=timezone.now())

    monkeypatch.setattr(tasks, "_rank", rank_then_change)
    refresh(audience)
    assert stale() == ([] if is_by_rule else [audience])


def test_a_seed_that_an_earlier_release_deleted_stays_left_out(people, seed_of, expand, refresh):
    excluded = seed_of(OTHERS)
    audience = expand(seed_of(GIVERS), excluded)
    excluded.delete()
    SeedCopy.objects.all().delete()
    refresh(audience)
    assert set(members(people, audience)).isdisjoint(OTHERS)


def test_a_seed_without_a_copy_does_not_keep_out_all_whom_a_rule_ever_picked(
    people, city_seed, move, seed_of, expand, refresh
):
    deleted = seed_of(OTHERS)
    audience = expand(seed_of(GIVERS), excluded=deleted)
    Audience.objects.update(options={"excluded_seeds": [deleted.pk, city_seed.pk]})
    deleted.delete()
    SeedCopy.objects.all().delete()
    refresh(audience)
    mover = members(people, audience)[0]
    for city in ("city 1", "city 2"):
        move(mover, city)
        refresh(audience)
    assert mover in members(people, audience)
    assert set(members(people, audience)).isdisjoint(OTHERS)


def test_a_groups_seed_does_not_leave_out_those_whom_a_deleted_rule_no_longer_picks(
    people, city_seed, move, seed_of, expand, refresh, work
):
    def left_out_by_a_group():
        submit("group", "A group", people.owner.account, audience.universe, name="A", audience=audience.pk, group=0)
        folder = work().seed.folder.path
        return read_keys([folder / "people.parquet", folder / "rest.parquet"]).height

    audience = expand(city_seed, excluded=seed_of(OTHERS))
    city_seed.delete()
    before = left_out_by_a_group()
    move(made_up.users().filter(city="city 1")["user_id"][0], "city 2")
    refresh(audience)
    assert left_out_by_a_group() == before - 1


def test_a_correction_while_the_exclusion_list_is_matched_marks_the_new_audience(seed_of, expand, monkeypatch):
    def correct(*arguments, **options):
        Seed.objects.update(corrected_at=timezone.now())

    monkeypatch.setattr(tasks, "match_file", correct)
    assert expand(seed_of(GIVERS), excluded=seed_of(OTHERS)).is_stale


def test_seeds_deleted_during_the_expansion_are_kept_too(people, seed_of, expand, refresh, monkeypatch):
    rank = tasks._rank

    def rank_then_delete(*arguments):
        rank(*arguments)
        Seed.objects.all().delete()

    monkeypatch.setattr(tasks, "_rank", rank_then_delete)
    audience = expand(seed_of(GIVERS), excluded=seed_of(OTHERS))
    refresh(audience)
    assert set(members(people, audience)).isdisjoint(GIVERS + OTHERS)


@pytest.mark.parametrize("role", ["own", "excluded"])
def test_a_correction_reaches_files_at_once_and_marks_the_audience(
    people, universe, seed_of, expand, refresh, work, role
):
    def correct(*roles):
        answers = {f"column_{position}": role for position, role in enumerate(roles)}
        people.owner.post(reverse("correct-seed", args=[wrong.pk]), answers)
        assert work().status == "done"

    def marks():
        return [
            "This audience is stale" in people.owner.get(audience.get_absolute_url()).text,
            ">Stale<" in people.owner.get(reverse("audiences")).text,
            api.get(f"/api/audiences/{audience.pk}").json()["is_stale"],
        ]

    api = with_token(people.owner)[0]
    rows = [f"{giver}@example.com,{receiver}@example.com" for giver, receiver in zip(GIVERS, RECEIVERS, strict=True)]
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "pasted": "\n".join(["Giver,Receiver", *rows])})
    wrong = work().seed
    other = seed_of(OTHERS)
    audience = expand(wrong, other) if role == "own" else expand(other, wrong)
    assert audience.get_absolute_url() in people.owner.get(wrong.get_absolute_url()).text
    correct("e-mail", "")  # As it was read anyway.
    assert set(RECEIVERS) <= set(members(people, audience))
    assert marks() == [False] * 3

    correct("", "e-mail")
    assert set(RECEIVERS).isdisjoint(members(people, audience))
    assert marks() == [True] * 3

    Seed.objects.update(corrected_at=None)
    import_module("audiences.migrations.0012_deleting").date_corrections(apps, connection.schema_editor())
    wrong.refresh_from_db()
    wrong.delete()
    assert set(RECEIVERS).isdisjoint(members(people, audience))

    refresh(audience)
    assert set(members(people, audience)) & set(GIVERS + RECEIVERS) == set(GIVERS)
    assert marks() == [False] * 3


def test_a_backtest_is_still_listed_without_its_seed(people, audience, work):
    people.owner.post(reverse("new-backtest", args=[audience.seed_id]))
    link = work().result_url
    people.owner.post(reverse("delete-seed", args=[audience.seed_id]))
    assert link in people.teammate.get(reverse("seeds")).text
    assert link not in people.outsider.get(reverse("seeds")).text


def test_a_delete_first_names_the_teams_own_dependents_and_only_counts_the_others(people, audience):
    seed = audience.seed
    Audience.objects.create(
        name="Their secret plan",
        universe=audience.universe,
        folder=audience.folder,
        team=Team.objects.get(name="theirs"),
        options={"excluded_seeds": [seed.pk]},
    )
    people.owner.post(reverse("new-backtest", args=[seed.pk]))
    page = people.owner.get(reverse("delete-seed", args=[seed.pk])).text
    answer = with_token(people.owner)[0].get(f"/api/seeds/{seed.pk}/dependents")
    assert Seed.objects.exists()
    assert [(group["title"], [one["name"] for one in group["named"]], group["unnamed"]) for group in answer.json()] == [
        ("Audiences", ["Like the best"], 0),
        ("Audiences that leave it out", [], 1),
        ("Jobs under way", ["Backtest of Best"], 0),
    ]
    assert "Like the best" in page
    assert "1 that your team cannot see" in page
    assert "secret" not in page + people.owner.get(seed.get_absolute_url()).text
    for view in ("delete", "change"):
        assert "Their secret plan" in people.admin.get(reverse(f"admin:audiences_seed_{view}", args=[seed.pk])).text
