"""What becomes of audiences and backtests when their seed is deleted or corrected."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.urls import reverse

from audiences.expansions import tasks
from audiences.jobs.tidy import delete_folders, unused_folders
from audiences.models import Audience, Seed, SeedCopy, Team, Version
from tests import made_up, pipeline
from tests.api.test_api import with_token
from tests.exports.test_export import download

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
        assert (job := work()).status == "done", job.error

    return refresh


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


def test_a_deleted_rule_is_still_run_afresh(
    people, universe, planted, stored, seed_of, expand, refresh, work, tmp_path
):
    people.owner.post(f"{reverse('new-rule', args=[universe.pk])}?rule=trait", {"trait": "city = city 1"})
    excluded = work().seed
    audience = expand(seed_of(GIVERS), excluded)
    people.owner.post(reverse("delete-seed", args=[excluded.pk]))
    mover = members(people, audience)[0]
    users = made_up.users()
    users[made_up.number(mover), "city"] = "city 1"
    moved = pipeline.load(tmp_path, after=planted.version, mode="keep", users=users)
    universe.build.version = Version.objects.create(universe=universe, number=2, folder=stored(moved))
    universe.build.save()
    refresh(audience)
    assert mover not in members(people, audience)


def test_a_seed_that_an_earlier_release_deleted_stays_left_out(people, seed_of, expand, refresh):
    excluded = seed_of(OTHERS)
    audience = expand(seed_of(GIVERS), excluded)
    excluded.delete()
    SeedCopy.objects.all().delete()
    refresh(audience)
    assert set(members(people, audience)).isdisjoint(OTHERS)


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
    wrong, other = work().seed, seed_of(OTHERS)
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
