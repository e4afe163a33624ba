"""What follows from converting is not evidence."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.urls import reverse
from django.utils import timezone

from audiences.backtests.models import Backtest
from audiences.seeds.models import Seed
from audiences.universes.models import Version
from tests import buyers, pipeline
from tests.made_up import ids
from workers.expansion.stages import EXPAND

RANDOM = np.random.default_rng(5)
SHOP = buyers.Shop.draw(1500)
EARLY = np.flatnonzero(SHOP.total(until=200) > 0)
MEMBERS = RANDOM.choice(EARLY, 200, replace=False)
JOINED = RANDOM.integers(5, 190, 200)


def afterwards(share):
    """That share of the members each saw a welcome page, got an invoice, and installed the app."""
    tables = SHOP.tables()
    rng = np.random.default_rng(6)
    logs = [tables["events"]]
    for item, event in (("welcome page", "view"), ("i3", "invoice")):
        did = rng.random(200) < share
        logs.append(buyers.events(MEMBERS[did], JOINED[did] - 1, item, event))
    has_app = np.isin(np.arange(SHOP.users), MEMBERS[rng.random(200) < share]) | (rng.random(SHOP.users) < 0.01)
    users = tables["users"].with_columns(app=np.where(has_app, "installed", "none"))
    return {**tables, "events": pl.concat(logs), "users": users}


def dated_seed(built, members=MEMBERS, joined=JOINED):
    dates = [(buyers.END - timedelta(days=int(day))).date() for day in joined]
    file = built.version.parent / "dated.csv"
    pl.DataFrame({"user_id": ids(members), "Customer since": dates}).write_csv(file)
    return pipeline.match(built.version, file)


def expand(built, seed):
    inputs = {"build": built.build, "history": built.history, "seed": seed}
    return buyers.result(built, pipeline.stage(EXPAND, seed.parent, method="blend", listed={"size": "5%"}, **inputs))


@pytest.fixture(scope="module")
def welcomed(tmp_path_factory):
    return buyers.build(tmp_path_factory.mktemp("welcomed"), afterwards(0.6))


def test_with_no_dates_what_only_the_seed_has_is_set_aside(tmp_path):
    """The members are drawn from everyone here, so that nothing but what followed sets them apart."""
    rng = np.random.default_rng(7)
    members = rng.choice(SHOP.users, 200, replace=False)
    tables = SHOP.tables()
    for item, event in (("welcome page", "view"), ("i3", "invoice")):
        did = np.concatenate([members[rng.random(200) < 0.6], rng.choice(SHOP.users, 15)])
        tables["events"] = pl.concat(
            [tables["events"], buyers.events(did, rng.integers(200, size=len(did)), item, event)]
        )
    installed = np.concatenate([members[rng.random(200) < 0.6], rng.choice(SHOP.users, 15)])
    tables["users"] = tables["users"].with_columns(app=np.where(np.isin(np.arange(SHOP.users), installed), "yes", "no"))
    report = buyers.expand(buyers.build(tmp_path, tables), members).report
    assert report["verdict"] == "none"
    assert {"welcome page", "view", "invoice", "i3", "app"} <= {one["name"] for one in report["give_aways"]}


def test_with_dates_members_are_taken_as_they_were_before(welcomed):
    report = expand(welcomed, dated_seed(welcomed)).report
    assert report["forecast"]["definition"] is None
    assert report["forecast"]["recall_at"]["10%"] < 0.3
    assert "welcome page" not in str(report["traits"])


def test_a_profile_that_changed_on_joining_does_not_move_a_dated_list(tmp_path):
    tables = SHOP.tables()
    has_app = np.random.default_rng(3).random(SHOP.users) < np.where(np.isin(np.arange(SHOP.users), MEMBERS), 0.7, 0.1)
    tables["users"] = tables["users"].with_columns(app=np.where(has_app, "yes", "no"))
    built = buyers.build(tmp_path, tables)
    assert has_app[expand(built, dated_seed(built)).ranked[:200]].mean() < 0.2


def test_a_welcome_does_not_predict_the_invoice_that_defines_a_seed(tmp_path):
    tables = SHOP.tables()
    welcomes = buyers.events(MEMBERS[:160], JOINED[:160] + 30, "i1", "welcome")
    tables["events"] = pl.concat([tables["events"], welcomes, buyers.events(MEMBERS, JOINED, "i2", "invoice")])
    report = buyers.expand(buyers.build(tmp_path, tables), MEMBERS).report
    assert report["forecast"]["definition"] == "had the event “invoice” at any time"
    assert report["verdict"] != "strong"  # That the members are all early customers is a weak but real signal.


def test_what_came_just_before_joining_is_evidence(tmp_path):
    """Members saw the prices a few days before they joined. Forty others have just seen them."""
    tables = SHOP.tables()
    hot = np.setdiff1d(EARLY, MEMBERS)[:40]
    seen = buyers.events([*MEMBERS, *hot], [*(JOINED + 2), *[1] * 40], "prices", "view")
    cold = np.setdiff1d(np.arange(SHOP.users), [*MEMBERS, *hot])[:600]
    long_ago = buyers.events(cold, np.random.default_rng(8).integers(200, 350, 600), "prices", "view")
    built = buyers.build(tmp_path, {**tables, "events": pl.concat([tables["events"], seen, long_ago])})
    assert np.isin(expand(built, dated_seed(built)).ranked[:40], hot).mean() > 0.9


def test_members_who_all_joined_on_one_day_are_judged_by_folds(welcomed):
    busy = buyers.top(SHOP.total(pl.len(), until=100) * RANDOM.random(SHOP.users), 0.05)
    report = expand(welcomed, dated_seed(welcomed, busy, [99] * len(busy))).report
    assert (report["forecast"]["made"], report["verdict"]) == (None, "strong")


def test_a_date_of_signing_up_leaves_the_seed_to_likeness(welcomed):
    members = np.arange(0, 900, 6)
    report = expand(welcomed, dated_seed(welcomed, members, SHOP.total(pl.max("day"))[members])).report
    assert (report["forecast"], report["verdict"]) == (None, "strong")


@pytest.mark.release
def test_a_dated_backtest_takes_profiles_only_from_a_version_of_that_time(
    tmp_path, people, universe, serve, stored, work
):
    """Most members are on the pro plan now, as are some others. Before they joined, no profile told them apart."""
    tables = SHOP.tables()
    is_pro = np.random.default_rng(9).random(SHOP.users) < np.where(np.isin(np.arange(SHOP.users), MEMBERS), 0.8, 0.1)
    tables["users"] = tables["users"].with_columns(plan=np.where(is_pro, "pro", "free"))
    built = buyers.build(tmp_path, tables)
    serve(built)
    universe.build.settings = pipeline.SMALL
    universe.build.save()
    seed = Seed.objects.create(universe=universe, team=people.owner.account.team, folder=stored(dated_seed(built)))

    def found():
        people.owner.post(reverse("new-backtest", args=[seed.pk]), {"after": "2026-04-01"})
        assert work().status == "done"
        return Backtest.objects.first().folder.summary["results"]["cosine"]["recall_at"]["10%"]

    assert found() < 0.3
    Version.objects.filter(number=2).update(created_at=timezone.make_aware(buyers.END - timedelta(days=200)))
    assert found() > 0.4
