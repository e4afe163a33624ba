"""Looking up one person."""

import polars as pl
import pytest
from django.urls import reverse

from audiences.core.accounts.models import Team
from audiences.core.audit import AuditEntry
from audiences.serving import processes
from audiences.universes.models import Universe
from tests import made_up
from tests.api.test_api import with_token
from workers.replay.stages import OUTLOOK
from workers.universe.identity import Identity

ORDERS = """user_id,order_id,item_id,timestamp,event,value
ann,1,<b>Mug,2026-03-01,purchase,10
ann,1,Lamp,2026-03-01,purchase,30
ann,2,Pregnancy test,2026-03-02,purchase,7
ann,1,Lamp,2026-03-05,refund,30
guest,3,Rug,2026-03-09,purchase,100
bob,4,Rug,2026-03-09,purchase,100
"""
USERS = """user_id,email,phone,religion
ann,ann@example.com,+14155550100,Quaker
guest,ann@example.com,,
bob,bob@example.com,+14155550100,
"""


@pytest.fixture
def find(people, universe):
    def find(typed, client=people.owner):
        return client.post(reverse("find-person", args=[universe.pk]), {"person": typed})

    yield find
    processes.stop_all()


def person(page):
    return page.context["found"]["person"]


def test_a_person_has_the_orders_of_all_their_ids_and_nothing_sensitive(keeper, client):
    keeper.load(USERS)
    keeper.load(ORDERS, "events.csv", mode="keep")
    keeper.opt_out("email\nann@example.com\n")
    client.force_login(keeper.admin)

    def find(typed):
        return client.post(reverse("find-person", args=[keeper.universe.pk]), {"person": typed})

    page = find(" Ann@Example.com")
    orders = person(page)["orders"]
    assert (orders["count"], orders["spend"]) == (2, 110)
    assert [order["amount"] for order in orders["latest"]] == [100, -30, 40]
    assert "&lt;b&gt;Mug" in page.text
    assert "by the uploaded list" in page.text
    assert "Pregnancy" not in page.text
    assert "Quaker" not in page.text
    assert len(find("+1 415 555 0100").context["found"]["matches"]) == 2
    looks = AuditEntry.objects.filter(action="looked up")
    assert [entry.what for entry in looks] == ["a person"] * 2

    keeper.forget("bob")
    assert "Nobody in shop matches" in find("bob").text


def test_the_people_most_like_them_are_of_their_kind_and_never_forgotten(find, universe, stored, tmp_path):
    similar = [other["user_id"] for other in person(find("u0004"))["similar"]]
    assert list(made_up.group_of(similar)) == [0] * 8
    assert {"u0004", "u0100"}.isdisjoint(similar)
    assert person(find("u9999"))["similar"] == []

    # The build still has their vector.
    known = Identity.read(universe.identity.path)
    Identity(known.people.filter(pl.col("user_id") != similar[0]), secret=known.secret).write(tmp_path / "less")
    Universe.objects.update(identity=stored(tmp_path / "less"))
    assert [other["user_id"] for other in person(find("u0004"))["similar"]][:7] == similar[1:]

    Universe.objects.update(settings=universe.policy.with_mark("column", "age", True).as_settings())
    assert person(find("u0004"))["similar"] is None


def test_each_part_needs_its_right(find, people, audience):
    Universe.objects.update(build=None)
    member = audience.named(audience.people(), "ids")["user_id"][0]
    assert person(find(member, people.teammate))["audiences"]["in"] == [{"id": audience.pk, "name": audience.name}]
    assert person(find(member, people.outsider))["audiences"]["in"] == []
    audience.shared_with.add(Team.objects.get(name="theirs"))
    assert audience.name in find(member, people.outsider).text

    people.grant.update(export=False, serve=False)
    assert [person(find(member))[part] for part in ("audiences", "similar", "picks")] == [None] * 3
    people.grant.update(export=True, serve=True, contacts=False)
    assert find(member).status_code == 403


def test_the_api_gives_their_predictions(people, universe, serve, regulars, work):
    serve(regulars)
    Universe.objects.update(build=None)
    api = with_token(people.owner)[0]

    def post(path, **body):
        return api.post(f"/api/universes/{universe.pk}/{path}", body, "application/json").json()

    assert post("person", person="u0007")["person"]["predictions"] is None
    post("segments", rule={"field": "lapse_risk", "op": ">=", "value": 0})
    work()
    found = post("person", person="u0007")["person"]
    key = Identity.read(regulars.version / "identity").people.filter(user_id="u0007")["key"].item()
    outlook = pl.read_parquet(regulars.history / OUTLOOK).filter(key=key)
    assert found["predictions"]["lapse_risk"] == pytest.approx(outlook["lapse_chance"].item(), abs=0.01)
    assert found["orders"]["spend"] == pytest.approx(regulars.shop.total()[7])
