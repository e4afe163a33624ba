"""A segment as an audience, a seed, a filter and an exclusion."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from audiences.core.jobs.attempt import stage_digest
from audiences.expansions.copying import duplicate
from audiences.expansions.models import Audience
from audiences.exports.columns import offered
from audiences.exports.plan import Plan
from audiences.seeds.models import Seed
from audiences.universes.customers import customers_of
from audiences.universes.history import prepared_history
from tests import made_up
from tests.api.test_api import with_token
from workers.core.errors import BadInput
from workers.replay.stages import PREPARE_HISTORY, HistoryInput

FRENCH = {"field": "country", "op": "=", "value": "FR"}
TOP_SPENDERS = {"field": "spend", "op": "top", "value": 10}
ORDERS = "user_id,email,timestamp,value\n" + "".join(
    f"u{n},p{n}@x.com,2026-03-{1 + n % 28:02},{n}\n" for n in range(1, 41)
)


@pytest.fixture
def api(regulars, serve, people, universe):
    serve(regulars)
    client = with_token(people.owner)[0]
    return lambda path, **body: client.post(f"/api/{path}", body, "application/json")


@pytest.fixture
def segment(api, universe, work):
    def segment(rule, **fields):
        answer = api(f"universes/{universe.pk}/segments", rule=rule, **fields)
        assert answer.status_code == 200, answer.text
        job = work()
        assert job.status == "done", job.error
        return job.audience

    return segment


def ids(audience):
    return set(audience.named(audience.people(), "ids")["user_id"])


def test_the_count_the_segment_and_its_download_agree(api, segment, universe, people, regulars):
    rule = {"all": [FRENCH, {"field": "spend", "op": ">", "value": 100}]}
    users = np.flatnonzero(regulars.shop.total() > 100)
    expected = set(made_up.ids(users[users % 5 < 2]))
    counted = api(f"universes/{universe.pk}/segments/count", rule=rule).json()
    made = segment(rule)
    file = pl.read_csv(b"".join(people.owner.get(reverse("download-audience", args=[made.pk])).streaming_content))
    assert (counted["people"], set(file["user_id"])) == (len(expected), expected)
    assert made.name == counted["sentence"] == "People whose country is FR and who spent more than 100"
    assert file["score"].is_sorted(descending=True)


def test_too_few_people_are_neither_counted_nor_listed(api, universe, work):
    rule = {"field": "spend", "op": "top", "value": 0.1}
    assert api(f"universes/{universe.pk}/segments/count", rule=rule).json()["people"] is None
    api(f"universes/{universe.pk}/segments", rule=rule)
    assert "too few" in work().error


def test_predictions_can_be_compared(segment, regulars):
    lapsed = ids(segment({"field": "lapse_risk", "op": ">=", "value": 0.8}))
    valuable = ids(segment({"field": "predicted_spend", "op": "top", "value": 5}))
    bought_lately = set(made_up.ids(np.flatnonzero(regulars.shop.total(since=7))))
    assert lapsed.isdisjoint(bought_lately)
    assert len(valuable & bought_lately) > 5 * len(valuable & lapsed)


def test_a_segment_is_a_seed_a_filter_and_an_exclusion_and_they_follow_its_rule(api, segment, work):
    best = segment(TOP_SPENDERS)
    french = segment(FRENCH)
    recent = segment({"field": "days_since_order", "op": "<=", "value": 30})
    api(f"audiences/{best.pk}/seed")
    seed = work().seed
    chosen = {"size": "100%", "method": "cosine", "only_segments": [french.pk], "excluded_segments": [recent.pk]}
    api(f"seeds/{seed.pk}/audiences", **chosen)
    audience = work().audience
    assert seed.folder.summary["matched"] == len(ids(best))
    assert ids(audience) == ids(french) - ids(recent) - ids(best)

    api(f"audiences/{best.pk}/rule", rule={**TOP_SPENDERS, "value": 30})
    api(f"audiences/{recent.pk}/rule", rule={"field": "days_since_order", "op": "<=", "value": 90})
    api(f"audiences/{audience.pk}/refresh")
    assert work().status == "done"
    best, recent, audience = (Audience.objects.get(pk=one.pk) for one in (best, recent, audience))
    assert ids(audience) == ids(french) - ids(recent) - ids(best)


def test_what_a_rule_names_is_its_own_teams_and_is_kept(api, segment, universe, people):
    french = segment(FRENCH)
    others = segment({"not": {"in_audience": french.pk}}, name="The others")
    assert "itself" in api(f"audiences/{french.pk}/rule", rule={"in_audience": others.pk}).text
    rule = json.dumps({"in_audience": french.pk})
    assert "not this team" in people.outsider.post(reverse("count-segment", args=[universe.pk]), {"rule": rule}).text
    client = with_token(people.owner)[0]
    assert "The others" in client.delete(f"/api/audiences/{french.pk}").text
    assert [client.delete(f"/api/audiences/{one.pk}").status_code for one in (others, french)] == [200, 200]
    assert not Seed.objects.exists()


def test_a_segment_is_kept_for_the_copy_of_a_seed_that_followed_it(api, segment, audience, people):
    french = segment(FRENCH)
    rule = {"rule": "segment", "answers": {"in_audience": french.pk}}
    Seed.objects.filter(pk=audience.seed_id).update(rule=rule)
    client = with_token(people.owner)[0]
    assert client.delete(f"/api/seeds/{audience.seed_id}").status_code == 200
    assert "Like the best" in client.delete(f"/api/audiences/{french.pk}").json()["detail"]


def test_only_its_own_team_reads_a_shared_segments_rule(segment, people):
    rule = {"field": "spend", "op": ">", "value": 123}
    made = segment(rule, name="Good customers")
    made.shared_with.add(people.outsider.account.team)
    address = f"/api/audiences/{made.pk}/rule"
    assert with_token(people.owner)[0].get(address).json() == {
        "rule": rule,
        "sentence": "People who spent more than 123",
    }
    assert with_token(people.outsider)[0].get(address).status_code == 404
    assert "more than 123" in people.owner.get(made.get_absolute_url()).text
    page = people.outsider.get(made.get_absolute_url()).text
    assert ("Good customers" in page, "more than 123" in page) == (True, False)


def test_a_seed_is_made_of_a_rule_whose_segments_each_name_the_next_many_times(api, segment, universe, work):
    french = segment(FRENCH)
    inner = french.pk
    for _ in range(8):
        rule = {"any": [{"in_audience": inner}] * 50}
        nested = duplicate(french, french.account)
        Audience.objects.filter(pk=nested.pk).update(options={"rule": rule})
        inner = nested.pk
    api(f"universes/{universe.pk}/segments/seed", rule={"in_audience": inner})
    assert work().seed.folder.summary["matched"] == len(ids(french))


def test_predictions_that_the_data_cannot_give_are_refused(keeper, tmp_path):
    keeper.load(ORDERS.replace(",value", ",item_id"), "events.csv")
    customers = replace(customers_of(keeper.universe), history=tmp_path)
    with pytest.raises(BadInput, match="has an amount"):
        customers.predicted_spend()
    with pytest.raises(BadInput, match="too little history"):
        customers.lapse_risk()
    assert "lapse_risk" not in offered(customers)


def test_a_history_that_was_stored_without_predictions_is_not_reused(regulars, serve, universe, stored):
    serve(regulars)
    version = universe.latest_version
    given = HistoryInput(version.folder.location, universe.policy)
    earlier = stored(regulars.version)
    for layout, expected in ((1, None), (given.layout, earlier)):
        earlier.digest = stage_digest(PREPARE_HISTORY, replace(given, layout=layout), universe.pk)
        earlier.save()
        assert prepared_history(universe, version) == expected


def test_the_command_needs_no_build_and_leaves_out_who_opted_out_or_was_forgotten(keeper, tmp_path):
    keeper.load(ORDERS, "events.csv")
    keeper.opt_out("user_id\nu40\n")
    keeper.forget("u39")

    def listed(value):
        (tmp_path / "rule.json").write_text(json.dumps({"field": "spend", "op": ">", "value": value}), "utf-8-sig")
        call_command("segment", "shop", tmp_path / "rule.json", out=tmp_path / "out.csv")
        return pl.read_csv(tmp_path / "out.csv")["user_id"].to_list()

    assert listed(35) == ["u38", "u37", "u36"]
    assert listed(1000) == []


def test_a_refresh_that_leaves_too_few_lists_nobody(keeper, work, client):
    keeper.load(ORDERS, "events.csv")
    client.force_login(keeper.admin)
    rule = json.dumps({"field": "days_since_order", "op": ">", "value": 15})
    client.post(reverse("new-segment", args=[keeper.universe.pk]), {"rule": rule})
    segment = work().audience
    assert len(ids(segment)) > 10
    keeper.load(ORDERS + "".join(f"u{n},p{n}@x.com,2026-03-28,1\n" for n in range(4, 41)), "events.csv")
    client.post(reverse("refresh-audience", args=[segment.pk]), {"now": 1})
    assert work().status == "done"
    assert ids(Audience.objects.get()) == set()


def test_a_segment_is_stale_once_a_seed_that_it_names_has_changed(api, segment, work):
    api(f"audiences/{segment(TOP_SPENDERS).pk}/seed")
    seed = work().seed
    others = segment({"not": {"in_seed": seed.pk}})
    assert not others.is_stale
    Seed.objects.update(corrected_at=timezone.now())
    assert others.is_stale


def test_a_control_group_is_sized_by_how_often_these_people_buy(segment):
    best = segment(TOP_SPENDERS)
    predicted = Plan(best, control_share=0.5).preview()
    assumed = Plan(best, control_share=0.5, expected_rate=0.02).preview()
    assert predicted["smallest_lift"] < 1
    assert assumed["smallest_lift"] is None
