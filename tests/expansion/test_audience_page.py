"""An audience's page, its summary, its row in the list, and the ways to change it."""

import re
from datetime import timedelta

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from audiences.expansions import tasks
from audiences.expansions.models import Audience
from audiences.exports.plan import Plan
from audiences.lift.models import LiftTest
from audiences.seeds.models import Seed
from tests import made_up
from tests.api.test_api import with_token
from workers.exports import members

FRENCH = {"field": "country", "op": "=", "value": "FR"}


def url(name, audience):
    return reverse(name, args=[audience.pk])


def ids(audience):
    audience = Audience.objects.get(pk=audience.pk)
    return list(audience.named(audience.people(), "ids")["user_id"])


@pytest.fixture
def api(people):
    client = with_token(people.owner)[0]

    def post(path, **body):
        return client.post(f"/api/{path}", body, "application/json")

    post.get = lambda path: client.get(f"/api/{path}").json()
    return post


@pytest.fixture
def segment(api, universe, work):
    def segment(name, rule):
        api(f"universes/{universe.pk}/segments", rule=rule, name=name)
        return work().audience

    return segment


def test_an_edit_applies_and_states_every_exclusion_and_keeps_the_rest(people, audience, api, segment, work):
    city = segment("First city", {"field": "city", "op": "=", "value": "city 0"})
    copy = api(f"audiences/{audience.pk}/duplicate").json()
    top = segment("The old top", {"in_audience": copy["id"]})
    dropped = sorted(set(ids(city)) - set(ids(top)))[-1]
    asked = {"size": "100%", "method": "cosine", "only_segments": city.pk, "excluded_segments": top.pk}
    file = SimpleUploadedFile("out.csv", f"user_id\n{dropped}\n".encode())
    people.teammate.post(url("edit-audience", audience), {**asked, "exclude": file})
    assert work().error == ""
    expected = set(ids(city)) - set(ids(top)) - {dropped, *made_up.ids(range(0, 80, made_up.GROUPS))}
    assert set(ids(audience)) == expected
    assert len(ids(Audience(pk=copy["id"]))) == 22
    page = people.owner.get(audience.get_absolute_url()).text
    assert all(text in page for text in ("segment “First city”", "segment “The old top”", "An uploaded list"))

    api(f"audiences/{audience.pk}/edit", drop_exclude=True)
    assert work().error == ""
    assert set(ids(audience)) == expected | {dropped}


def test_an_edit_keeps_a_deleted_seed_out_and_a_failed_one_changes_nothing(people, audience, api, work):
    owned = {"universe": audience.universe, "team": audience.team, "folder": audience.seed.folder}
    other = Seed.objects.create(name="Other", **owned).pk
    Audience.objects.update(options={"excluded_seeds": [other]})
    Seed.objects.get(pk=other).delete()
    copy = api(f"audiences/{audience.pk}/duplicate").json()["id"]
    api(f"audiences/{copy}/edit", size="30")
    assert work().error == ""
    assert Audience.objects.get(pk=copy).options["excluded_seeds"] == [other]

    api(f"audiences/{copy}/edit", size="40")
    Seed.objects.all().delete()
    Audience.objects.get(pk=copy).seed_copies.filter(is_excluded=False).delete()
    assert work().status == "failed"
    assert Audience.objects.get(pk=copy).size == "30"


def test_a_refresh_does_not_undo_an_edit_that_ended_first(audience, api, work, monkeypatch):
    def edited_meanwhile(*arguments):
        Audience.objects.update(size="15")
        return {}

    monkeypatch.setattr(tasks, "first_figures", edited_meanwhile)
    api(f"audiences/{audience.pk}/refresh")
    assert "was edited while this ran" in work().error
    assert Audience.objects.get().size == "15"


def test_the_size_waits_for_a_running_test(people, audience, api):
    api(f"audiences/{audience.pk}/exports", control=10)
    assert "End it before" in api(f"audiences/{audience.pk}/edit", size="50").json()["detail"]
    assert api(f"audiences/{audience.pk}/edit", weigh=False).status_code == 200
    people.owner.post(url("duplicate-audience", audience))
    copy = Audience.objects.first()
    controls = audience.lift_tests.get().controls()
    assert copy.people().join(controls, on="key").height > 0
    assert Plan(copy).make(None).current().join(controls, on="key").is_empty()
    LiftTest.objects.update(ends_at=timezone.now())
    assert api(f"audiences/{audience.pk}/edit", size="50").status_code == 200


def test_without_its_seed_neither_it_nor_a_copy_can_be_edited(people, audience):
    Audience.objects.update(team=people.outsider.account.team)
    people.outsider.post(url("duplicate-audience", audience))
    for one in Audience.objects.all():
        answer = people.outsider.post(url("edit-audience", one), {"size": "100%", "method": "cosine"}, follow=True)
        assert "cannot be edited" in answer.text


def test_renaming(people, audience, api):
    assert "required" in people.teammate.post(url("rename-audience", audience), {"name": " "}).text
    assert (
        "&lt;b&gt;May" in people.teammate.post(url("rename-audience", audience), {"name": "<b>May"}, follow=True).text
    )
    assert api(f"audiences/{audience.pk}/rename", name="June").json()["name"] == "June"


def test_a_team_that_it_is_shared_with_only_reads(people, audience, api):
    export = api(f"audiences/{audience.pk}/exports", control=10).json()
    private = [
        *(url(name, audience) for name in ("edit-audience", "rename-audience", "duplicate-audience")),
        *(url(name, audience) for name in ("refresh-audience", "delete-audience")),
        audience.seed.get_absolute_url(),
        reverse("export", args=[export["id"]]),
        reverse("lift-test", args=[export["test_id"]]),
    ]
    hidden = [*private, "“Best”", "sets the seed apart", "holds 10% back"]
    own_page = people.owner.get(audience.get_absolute_url()).text
    assert [text for text in hidden if text not in own_page] == []
    audience.shared_with.add(people.outsider.account.team)
    for address in (audience.get_absolute_url(), url("audience-summary", audience), reverse("audiences")):
        page = people.outsider.get(address).text
        assert "Like the best" in page
        assert [text for text in hidden if text in page] == []
    assert {people.outsider.post(address).status_code for address in private[:5]} == {404}

    theirs = with_token(people.outsider)[0]
    path = f"/api/audiences/{audience.pk}"
    one, report, summary = (theirs.get(path + part).json() for part in ("", "/report", "/summary"))
    assert (one["seed_id"], one["latest_test"], one["can_change"]) == (None, None, False)
    assert (report["matched"], report["traits"], summary["exports"], summary["tests"]) == (None, [], [], [])
    assert {theirs.post(f"{path}/{part}").status_code for part in ("edit", "rename", "duplicate")} == {404}


def test_a_segments_figures_are_the_shops_and_the_list_reads_no_ranking(
    people, regulars, serve, segment, api, monkeypatch
):
    serve(regulars)
    made = segment("French spenders", {"all": [FRENCH, {"field": "spend", "op": ">", "value": 100}]})
    spend = regulars.shop.total()
    users = np.flatnonzero((spend > 100) & (np.arange(len(spend)) % 5 < 2))
    assert made.figures["people"] == len(users)
    assert made.figures["past_spend"] == pytest.approx(spend[users].sum(), rel=1e-4)
    lines = {line["name"]: line for line in api.get(f"audiences/{made.pk}/summary")["portrait"]}
    assert (lines["Country: FR"]["audience"], lines["Country: FR"]["everyone"]) == (1, pytest.approx(0.4))
    page = people.owner.get(made.get_absolute_url()).text
    assert ("Find people like them" in page, 'type="range"' in page) == (True, False)

    api(f"audiences/{made.pk}/exports", control=10)
    result = {"verdict": "it worked", "lift": 0.25, "extra_revenue": 1234, "start": "2999-01-01"}
    LiftTest.objects.update(result=result, ends_at=timezone.now() - timedelta(days=1))
    monkeypatch.delattr(members, "StoredRanking")
    listed = people.teammate.get(reverse("audiences"), {"q": "SHOP french"}).text
    assert all(text in listed for text in (f">{len(users):,}<", "expected in", "25% lift, 1,234 extra"))
    assert "French spenders" not in people.teammate.get(reverse("audiences"), {"q": "german"}).text


def test_an_emptied_segment_still_opens(people, regulars, serve, segment, api, work):
    serve(regulars)
    made = segment("Few", FRENCH)
    Audience.objects.update(options={"rule": {"field": "spend", "op": ">", "value": 10**9}})
    api(f"audiences/{made.pk}/refresh")
    assert work().error == ""
    for name in ("audience", "audience-summary"):
        page = people.owner.get(url(name, made)).text
        assert ("too few to list" in page, url("download-audience", made) in page) == (True, False)


def test_a_prediction_can_be_edited_and_its_reasons_count_orders(people, regulars, serve, universe, work):
    serve(regulars)
    asked = {"value": "on", "days": 30, "size": "10%", "model": "auto"}
    people.owner.post(reverse("new-prediction", args=[universe.pk]), asked)
    made = work().audience
    people.owner.post(url("edit-audience", made), {"size": "25", "days": 14, "countries": "FR"})
    assert work().error == ""
    page = people.owner.get(made.get_absolute_url()).text
    assert all(text in page for text in ("spend most in the 14 days", "The top 25 of", "People in FR"))
    assert len(re.findall(r"placed \d+ orders?, ", page)) == 20


def test_segments_are_offered_before_a_build(people, universe):
    universe.build = None
    universe.save()
    assert reverse("new-segment", args=[universe.pk]) in people.owner.get(reverse("audiences")).text
