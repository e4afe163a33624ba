"""Promoting, rolling back and deleting, and who answers meanwhile."""

import shutil
import threading

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from audiences.clicks import lifecycle, serving
from audiences.clicks.models import Promotion, Ranker, Served, Trial
from audiences.serving.child import Child
from audiences.serving.processes import ModelProcess
from audiences.universes.models import Version
from audiences.upkeep.deleting.dependents import warning_about
from tests.api.test_api import with_token
from tests.waiting import wait_for
from workers.core.errors import BadInput


@pytest.fixture
def another(universe, trained, stored, tmp_path):
    def another(without=None):
        files = tmp_path / f"ranker-{Ranker.objects.count()}"
        shutil.copytree(trained.ranker, files, ignore=without and shutil.ignore_patterns(without))
        return Ranker.objects.create(universe=universe, model="lr", folder=stored(files))

    return another


@pytest.fixture
def no_processes(monkeypatch):
    monkeypatch.setattr(ModelProcess, "start", lambda process: None)


def answering(shop):
    answer = shop("score", user_id="u0007", items=["i1", "i2"])
    assert len(answer["scores"]) == 2
    return answer["ranker_id"]


def test_the_old_ranker_answers_until_the_new_one_can_and_a_killed_one_comes_back(shop, universe, another, monkeypatch):
    assert answering(shop) == shop.ranker.pk
    may_start = threading.Event()
    launch = ModelProcess._launch
    monkeypatch.setattr(ModelProcess, "_launch", lambda process: may_start.wait(60) and launch(process))
    new = another()
    Promotion.objects.create(universe=universe, ranker=new)  # As a command or another site process would.
    assert answering(shop) == shop.ranker.pk == Served.objects.latest("pk").ranker_id
    may_start.set()
    wait_for(lambda: answering(shop) == new.pk)

    exchange = Child.exchange

    def killed_in_the_middle(child, *arguments):
        monkeypatch.setattr(Child, "exchange", exchange)
        child.popen.kill()
        return exchange(child, *arguments)

    monkeypatch.setattr(Child, "exchange", killed_in_the_middle)
    assert answering(shop) == new.pk


def test_what_cannot_start_never_replaces_what_serves(shop, people, universe, another, stored, trained, tmp_path):
    assert answering(shop) == shop.ranker.pk
    broken = another(without="schema.json")
    page = people.owner.post(reverse("promote-ranker", args=[broken.pk]), follow=True)
    assert f"{broken} could not be started, so {shop.ranker} still serves" in page.text
    with pytest.raises(BadInput, match="could not be started"):
        lifecycle.start_trial(broken, 0.5, people.owner.account)
    assert (Ranker.promoted(universe), Trial.objects.count()) == (shop.ranker, 0)

    promotion = Promotion.objects.create(universe=universe, ranker=broken)
    assert answering(shop) == shop.ranker.pk
    promotion.delete()

    tables = shutil.copytree(trained.version, tmp_path / "tables", ignore=shutil.ignore_patterns("members.parquet"))
    Version.objects.create(universe=universe, number=3, folder=stored(tables))
    wait_for(lambda: serving.scorer(shop.ranker, universe).successor.failed_at)
    assert answering(shop) == shop.ranker.pk


def test_rolling_back_always_changes_who_serves(shop, people, universe, another, no_processes):
    account = people.owner.account
    first = shop.ranker
    second = another()
    deleted = another()
    for ranker in (second, deleted, second):
        lifecycle.promote(ranker, account)
    assert warning_about(deleted) == f"Rolling back will go to {first} instead."
    lifecycle.delete(deleted, account)
    assert f"Serve {first} again" in people.owner.get(reverse("rankers", args=[universe.pk])).text
    assert shop("rollback")["id"] == first.pk == Ranker.promoted(universe).pk
    assert "No other ranker" in shop("rollback")["detail"]
    assert "Roll back" not in people.owner.get(reverse("rankers", args=[universe.pk])).text


@pytest.mark.parametrize("way", ["page", "api", "admin", "admin list"])
def test_deleting_a_ranker_says_what_depends_on_it_and_keeps_its_results(
    way, shop, people, universe, another, no_processes
):
    api = with_token(people.owner)[0]
    loser = shop.ranker
    winner = another()
    selected = {"action": "delete_selected", "_selected_action": loser.pk}
    admin_page = reverse("admin:audiences_ranker_delete", args=[loser.pk])
    admin_list = reverse("admin:audiences_ranker_changelist")
    ask, delete = {
        "page": (
            lambda: people.owner.get(reverse("delete-ranker", args=[loser.pk])),
            lambda: people.owner.post(reverse("delete-ranker", args=[loser.pk])),
        ),
        "api": (lambda: api.get(f"/api/rankers/{loser.pk}/dependents"), lambda: api.delete(f"/api/rankers/{loser.pk}")),
        "admin": (lambda: people.admin.get(admin_page), lambda: people.admin.post(admin_page, {"post": "yes"})),
        "admin list": (
            lambda: people.admin.post(admin_list, selected),
            lambda: people.admin.post(admin_list, {**selected, "post": "yes"}),
        ),
    }[way]
    trial = lifecycle.start_trial(winner, 0.5, people.owner.account)
    assert delete().status_code < 500
    assert Ranker.objects.count() == 2

    lifecycle.promote(winner, people.owner.account)
    [before] = api.get(f"/api/universes/{universe.pk}/trials").json()["items"]
    said = ask().text
    assert str(trial) in said
    assert "They stay, with their results." in said
    assert way == "api" or "Rolling back will not be possible." in said
    delete()
    assert list(Ranker.objects.all()) == [winner]
    assert api.get(f"/api/universes/{universe.pk}/trials").json()["items"] == [{**before, "champion_id": None}]
    assert f"{loser} (deleted)" in people.owner.get(reverse("rankers", args=[universe.pk])).text


def test_a_killed_process_leaves_no_pipe_open(shop, universe):
    answering(shop)
    killed = serving.scorer(shop.ranker, universe).child
    killed.popen.kill()
    killed.popen.wait()
    answering(shop)
    assert killed.popen.stdin.closed
    assert killed.connection.closed


@pytest.mark.parametrize("change", ["promote", "roll back"])
def test_a_tests_logs_are_counted_outside_the_transaction_that_live_events_would_wait_for(
    change, shop, people, universe, another, no_processes, monkeypatch
):
    account = people.owner.account
    challenger = another()
    lifecycle.promote(another(), account)
    lifecycle.start_trial(challenger, 0.5, account)
    depths = []
    monkeypatch.setattr(lifecycle, "outcome_of", lambda trial: depths.append(len(connection.atomic_blocks)) or {})
    if change == "promote":
        lifecycle.promote(challenger, account)
    else:
        lifecycle.roll_back(universe, account)
    assert depths == [len(connection.atomic_blocks)]
    assert Trial.objects.get().ended_at


def test_a_rankers_page_warns_of_the_running_test_without_counting_its_logs(shop, people, another, no_processes):
    challenger = another()
    trial = lifecycle.start_trial(challenger, 0.5, people.owner.account)
    with CaptureQueriesContext(connection) as queries:
        page = people.owner.get(challenger.get_absolute_url())
        statements = [query["sql"] for query in queries]
    assert f"An A/B test is running: {trial}." in page.text
    assert statements
    assert not any(Served._meta.db_table in statement for statement in statements)
