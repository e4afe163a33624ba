"""The export for an e-mail tool: its columns and its picks."""

import csv
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.urls import reverse
from django.utils import timezone

from audiences.core.jobs.models import Folder, Job
from audiences.expansions.models import Audience
from audiences.exports.forms import ExportForm
from audiences.exports.models import Export
from audiences.recommendations.models import Recommender
from audiences.serving.models import LiveEvent
from audiences.universes.models import Version
from audiences.upkeep.privacy.marks import MarkForm
from tests import buyers, made_up, pipeline
from tests.api.test_api import with_token
from tests.exports.test_export import download
from tests.recommendations.test_recommender import train
from workers.exports.picks import PICKS
from workers.recommendations.picks import _with_all_keys
from workers.universe.directory import directory

USERS = 300
# u0001 has no address, u0002 has opted out, and u0003 and u0004 are one person.
ADDRESSES = {1: None, 4: "u0003@example.com"}
EVERYONE = {"field": "orders", "op": ">", "value": 0}


def rows_of(response):
    return {row["user_id"]: row for row in csv.DictReader(response.getvalue().decode().splitlines())}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    shop = buyers.Shop.draw(USERS)
    tables = shop.tables()
    numbers = np.arange(USERS)
    tables["users"] = tables["users"].with_columns(
        email=pl.Series([ADDRESSES.get(n, f"u{n:04}@example.com") for n in range(USERS)]),
        opt_out=numbers == 2,
        age=20.0 + numbers % 40,
        plan=np.where(numbers % 2, "=gold()", "basic"),
        religion=np.where(numbers % 2, "catholic", "none"),
    )
    tables["items"] = tables["items"].with_columns(title="@Mug " + pl.col("item_id"))
    shop.version = pipeline.load(tmp_path_factory.mktemp("store"), **tables)
    return shop


@pytest.fixture(scope="module")
def trained_recommender(store):
    return train(store.version)


@pytest.fixture
def segment(store, people, universe, stored, work):
    universe.identity = stored(store.version / "identity")
    universe.save()
    Version.objects.create(universe=universe, number=2, folder=stored(store.version))
    api = with_token(people.owner)[0]
    api.post(f"/api/universes/{universe.pk}/segments", {"rule": EVERYONE, "name": "Buyers"}, "application/json")
    return work().audience


def mark_sensitive(people, universe, kind, name):
    form = MarkForm({"kind": kind, "name": name, "mark": "sensitive"})
    assert form.is_valid()
    form.save(people.admin.account, universe)


def test_a_row_for_each_person_with_an_address_and_their_figures(people, segment, store):
    columns = ["spend", "orders", "last_order", "predicted_spend", "lapse_risk", "age", "plan"]
    rows = {row["user_id"]: row for row in download(people.owner, segment, format="email", columns=columns)}
    assert len(rows) == len({row["email"] for row in rows.values()}) == USERS - 3
    assert rows.keys().isdisjoint({"u0001", "u0002"})
    spend = store.total()
    orders = store.total(pl.col("day").n_unique())
    days_since = store.total(pl.col("day").min())
    for number in range(5, USERS):
        row = rows[f"u{number:04}"]
        assert list(row) == ["email", "user_id", *columns]
        assert (float(row["spend"]), int(row["orders"])) == pytest.approx((spend[number], orders[number]))
        assert row["last_order"] == str(buyers.END.date() - timedelta(days_since[number]))
        assert (row["age"], row["plan"]) == (str(20 + number % 40), "'=gold()" if number % 2 else "basic")
        assert float(row["predicted_spend"]) >= 0
        assert 0 <= float(row["lapse_risk"]) <= 1
    assert "religion" not in ExportForm(people.owner.account, segment).columns_on_offer
    twice = rows.get("u0003") or rows["u0004"]
    assert float(twice["spend"]) == pytest.approx(spend[3] + spend[4])


def test_sensitive_columns_are_judged_at_each_download(people, universe, audience):
    api = with_token(people.owner)[0]
    exports = f"/api/audiences/{audience.pk}/exports"
    asked = {"format": "email", "columns": ["city", "age"]}
    made = api.post(exports, asked).json()
    mark_sensitive(people, universe, "column", "city")
    assert api.get(f"/api/exports/{made['id']}/download").getvalue().split()[0] == b"email,user_id,age"
    assert api.get(f"/api/exports/{made['id']}").json()["missing_columns"] == ["city"]
    assert "latest data: City." in people.owner.get(reverse("export", args=[made["id"]])).text
    assert api.post(exports, asked).status_code == 400


def test_it_needs_the_contacts_right_and_has_control_groups_and_removals(people, audience, planted, stored, tmp_path):
    address = reverse("download-audience", args=[audience.pk])
    people.owner.post(address, {"format": "email", "size": "100%", "control": 40})
    export = Export.objects.get()
    sent = rows_of(people.owner.get(reverse("download-export", args=[export.pk])))
    assert len(sent) == export.lift_test.assigned().filter(control=False).height < 200
    assert export.deliveries.get().rows()["phone"].count() == 0

    leaver = next(iter(sent))
    reloaded = pipeline.load(tmp_path, after=planted.version, users=f"user_id,opt_out\n{leaver},yes\n")
    audience.universe.identity = stored(reloaded / "identity")
    audience.universe.save()
    assert rows_of(people.owner.get(reverse("download-removals", args=[export.pk]))) == {leaver: sent[leaver]}

    people.grant.update(contacts=False)
    for url in (f"{address}?format=email", reverse("download-export", args=[export.pk])):
        assert people.owner.get(url).status_code == 403


def test_without_a_recommender_the_page_says_how_to_get_one(people, audience):
    assert "prepare recommendations" in people.owner.get(audience.get_absolute_url()).text
    refused = with_token(people.owner)[0].post(f"/api/audiences/{audience.pk}/exports", {"format": "email", "picks": 3})
    assert "has no recommender" in refused.json()["detail"]
    assert not Export.objects.exists()


def test_picks_are_named_and_never_bought_blocked_or_sensitive(
    people, universe, segment, store, trained_recommender, stored, work, monkeypatch
):
    options = {"repeats": False, "click_ranker": False, "teacher": "outcomes", "without": []}
    Recommender.objects.create(universe=universe, folder=stored(trained_recommender), options=options, version_number=2)
    address = reverse("download-audience", args=[segment.pk])
    asked = {"format": "email", "picks": 3}
    with monkeypatch.context() as small:
        small.setattr("audiences.exports.plan.MAX_PEOPLE", 100)
        assert "up to 100 people" in people.owner.get(reverse("preview-export", args=[segment.pk]), asked).text
    assert people.owner.post(address, asked).url == people.teammate.post(address, asked).url
    assert Job.objects.filter(kind="pick").count() == 1
    export = Export.objects.get()
    assert work().result_url == export.get_absolute_url()

    def picks():
        rows = rows_of(people.owner.get(reverse("download-export", args=[export.pk])))
        assert all(row["pick_1"] == f"'@Mug {row['pick_1_id']}" for row in rows.values() if row["pick_1"])
        return {user: [row[f"pick_{n}_id"] for n in (1, 2, 3)] for user, row in rows.items()}

    first = picks()
    bought = store.lines.filter(pl.col("day") >= 0).with_columns(pl.col("user").replace(4, 3))
    for user, items in first.items():
        number = 3 if user == "u0004" else made_up.number(user)
        assert all(items)
        assert {f"i{item}" for item in bought.filter(user=number)["item"]}.isdisjoint(items)

    for user, event in (("u0005", "purchase"), ("u0006", "block")):
        person = directory(universe.identity.path).person(user)
        LiveEvent.objects.create(
            universe=universe, person=person, item_id=first[user][0], event=event, at=timezone.now()
        )
    assert picks() == {**first, "u0005": [*first["u0005"][1:], ""], "u0006": ["", "", ""]}

    sensitive = first["u0007"][0]
    mark_sensitive(people, universe, "item", sensitive)
    waiting = with_token(people.owner)[0].get(f"/api/exports/{export.pk}/download")
    assert "is choosing this export's picks" in waiting.json()["detail"]
    work()
    again = picks()
    assert not any(sensitive in items for items in again.values())
    assert all(again["u0006"])
    assert first["u0006"][0] not in again["u0006"]


def test_no_picks_are_made_for_who_opted_out_or_kept_of_who_was_forgotten(keeper):
    keeper.load("user_id,email\n" + "".join(f"u{n},p{n}@x.com\n" for n in range(40)), "users.csv")
    members = keeper.keys(["u1", "u2"]).select("key", control=False)
    folder = Folder.of_tables({"members.parquet": members})
    picked = Folder.of_tables({PICKS: members.select("key", item_id=pl.lit("mug"))})
    Export.objects.create(universe=keeper.universe, folder=folder, format="email", picks=1, picked=picked)
    keeper.opt_out("user_id\nu1\n")
    assert _with_all_keys(folder.path, keeper.universe.identity.path)["key"].equals(keeper.keys(["u2"])["key"])
    keeper.forget("u2")
    assert not Folder.objects.filter(pk=picked.pk).exists()


def test_an_empty_segment_gives_files_with_only_a_header(people, segment, work):
    nobody = {"field": "spend", "op": ">", "value": 10**9}
    Audience.objects.filter(pk=segment.pk).update(options={"rule": nobody})
    people.owner.post(reverse("refresh-audience", args=[segment.pk]), {"now": "1"})
    assert work().status == "done"
    address = reverse("download-audience", args=[segment.pk])
    headers = {"csv": "user_id,rank,score", "email": "email,user_id,spend,plan", "meta": "email,phone"}
    for name, header in {**headers, "google": "Email,Phone"}.items():
        response = people.owner.post(address, {"format": name, "columns": ["spend", "plan"]})
        assert response.getvalue().decode().split() == [header]
    assert "Nobody" in people.owner.get(Export.objects.first().get_absolute_url()).text
    assert "Nobody can be" in people.owner.get(reverse("preview-export", args=[segment.pk])).text
    assert "no test to start" in people.owner.get(reverse("preview-export", args=[segment.pk]), {"control": 10}).text
