"""The goals in the API and on their pages, with what each says when it cannot be had."""

import json
import statistics
from itertools import pairwise

import pytest
from django.urls import reverse

from audiences.core.jobs.models import Job
from audiences.seeds.models import Seed
from audiences.universes.models import Version
from tests import made_up, pipeline
from tests.api.test_api import with_token

FRENCH = {"field": "country", "op": "=", "value": "FR"}


@pytest.fixture
def api(people):
    return with_token(people.owner)[0]


def reasons(api, universe):
    return {goal["goal"]: goal["why_not"] for goal in api.get(f"/api/universes/{universe.pk}/goals").json()}


def test_a_goal_says_why_it_cannot_be_had(api, people, universe, stored, tmp_path):
    Version.objects.create(universe=universe, number=2, folder=stored(pipeline.load(tmp_path, users=made_up.users())))
    universe.build = None
    universe.save()
    why_not = reasons(api, universe)
    assert "must be built first" in why_not["list"]
    assert "needs orders with dates" in why_not["win-back"]
    assert [goal for goal, reason in why_not.items() if not reason] == ["segment"]
    for name in ("best-customers", "win-back", "launch"):
        assert why_not[name] in people.owner.get(reverse(name, args=[universe.pk]), follow=True).text
    assert api.post(f"/api/universes/{universe.pk}/goals/win-back").json()["detail"] == why_not["win-back"]


def test_win_back_follows_the_shops_own_rhythm(api, universe, regulars, serve):
    serve(regulars)
    assert not any(reasons(api, universe).values())
    days = {}
    for user, day in regulars.shop.lines.select("user", "day").rows():
        if day >= 0:
            days.setdefault(user, set()).add(day)
    gap = round(statistics.median(b - a for own in days.values() for a, b in pairwise(sorted(own))))
    url = f"/api/universes/{universe.pk}/goals/win-back"
    answer = api.get(url, {"percent": ""}).json()
    assert answer["usual_gap"] == gap
    assert answer["people"] == sum(len(own) >= 2 and min(own) > 3 * gap for own in days.values())
    assert "too few" in api.post(url, {"days": 5000}).json()["detail"]
    assert not Job.objects.exists()
    assert api.post(url).status_code == 200
    assert Job.objects.get().arguments["rule"] == api.get(url).json()["rule"]


def test_refused_best_customers_come_back_to_their_form(api, people, universe, regulars, serve):
    serve(regulars)
    url = f"/api/universes/{universe.pk}/goals/best-customers"
    assert "too few" in api.post(url, {"percent": 0.1}).json()["detail"]
    job = api.post(url, {"percent": 7, "days": 90}).json()
    Job.objects.update(status="failed", error="That will not do.")
    again = f"{reverse('best-customers', args=[universe.pk])}?again={job['id']}"
    assert again in people.teammate.get(Job.objects.get().get_absolute_url()).text
    form = people.teammate.get(again).context["form"]
    assert [form[name].value() for name in ("percent", "days", "name")] == [7, 90, ""]


def test_new_audience_shows_only_a_granted_universe(people, universe):
    assert people.teamless.get(reverse("new-audience"), {"universe": universe.pk}).status_code == 404
    assert "Load your customers first" in people.teamless.get(reverse("new-audience")).text
    people.teamless.post(reverse("new-audience"), {"universe": universe.pk, "pasted": "a@example.com"})
    assert not Job.objects.exists()


def test_the_live_count_names_the_condition_at_fault(people, universe, audience):
    def answer(client, condition):
        rule = {"all": [{"field": "city", "op": "known"}, {"not": {"any": [condition]}}]}
        return client.post(reverse("count-segment", args=[universe.pk]), {"rule": json.dumps(rule)}).json()

    assert answer(people.owner, {"bought": "no such thing"})["condition"] == 1
    assert answer(people.outsider, {"in_seed": Seed.objects.get().pk})["condition"] == 1
    assert "error" not in answer(people.teammate, {"in_seed": Seed.objects.get().pk})
