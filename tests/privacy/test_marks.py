import json

import pytest
from django.urls import reverse

from audiences.core.audit import AuditEntry
from audiences.expansions.models import Audience
from audiences.recommendations.models import Recommender
from audiences.universes.models import Version
from audiences.universes.vectors import _encoder_inputs
from tests import made_up, pipeline
from tests.api.test_api import with_token
from tests.recommendations.test_recommender import train
from workers.core.stages import cache_key
from workers.recommendations.stages import SplitInput
from workers.replay.stages import HistoryInput
from workers.seeds.rules import choices
from workers.universe.settings import Settings

ITEMS = 'item_id,title,category\ni0,Pregnancy test,Bathroom\ni4,Tea,"Food, drink"\ni8,Rake,Garden\n'


@pytest.fixture
def mark(people, universe):
    def mark(kind, name, mark="sensitive"):
        people.admin.post(reverse("sensitive", args=[universe.pk]), {"kind": kind, "name": name, "mark": mark})
        universe.refresh_from_db()

    return mark


@pytest.fixture
def catalogue(universe, planted, stored, tmp_path):
    loaded = pipeline.load(tmp_path, after=planted.version, mode="keep", items=ITEMS)
    return Version.objects.create(universe=universe, number=2, folder=stored(loaded))


def test_the_page_says_what_was_detected_and_why_and_searches(people, universe, catalogue):
    def page(**query):
        return people.admin.get(reverse("sensitive", args=[universe.pk]), query)

    first = page(kind="item").context["listing"]["items"][0]
    assert (first["name"], first["withheld"], first["why"]) == ("i0", True, "Found “pregnancy” in its title.")
    assert [row["title"] for row in page(kind="item", search="FOOD, d").context["listing"]["items"]] == ["Tea"]
    assert "Nothing matches" in page(kind="item", search="(").text
    assert "city" in page(kind="nonsense", page="x").text
    assert {page(kind=kind, page=99).status_code for kind in ("label", "event", "category")} == {200}


def test_a_name_with_a_comma_is_marked_audited_and_gone_from_rules_at_once(universe, catalogue, mark):
    assert choices(universe.records(catalogue), "category") == ["Food, drink", "Garden"]
    for _ in range(2):
        mark("category", "Food, drink")
    assert choices(universe.records(catalogue), "category") == ["Garden"]
    assert [(str(entry), entry.universe) for entry in AuditEntry.objects.filter(action="marked")] == [
        ("admin marked the category “Food, drink” as sensitive", "shop")
    ]


def test_a_mark_makes_the_build_stale_until_it_is_taken_away(universe, mark):
    mark("column", "city")
    universe.change_settings({"currency": "EUR"})
    assert universe.build.is_stale(universe)
    mark("column", "city", "automatic")
    assert not universe.build.is_stale(universe)


def test_no_stage_is_reused_after_a_mark_or_a_new_word_list(shop, universe, mark, monkeypatch):
    def keys():
        version = universe.latest_version
        inputs = [
            *_encoder_inputs(version, Settings(**universe.settings), None, None).values(),
            HistoryInput(version.folder.location, universe.policy),
            SplitInput(version.folder.location, universe.feature_options()),
        ]
        return {json.dumps(cache_key(given, str)) for given in inputs}

    before = keys()
    mark("item", "i1")
    marked = keys()
    monkeypatch.setattr("workers.universe.sensitive.policy.WORDS_DIGEST", "another")
    assert before.isdisjoint(marked)
    assert marked.isdisjoint(keys())


def test_a_stored_report_loses_what_is_marked_later(people, audience, universe, planted, stored, mark, tmp_path):
    def told():
        return json.dumps(Audience.objects.get().report("ids"))

    liked = next(trait["name"] for trait in audience.stored_report()["traits"] if trait["section"] == "items")
    loaded = pipeline.load(tmp_path, after=planted.version, mode="keep", items=f"item_id,category\n{liked},Garden\n")
    Version.objects.create(universe=universe, number=2, folder=stored(loaded))
    assert all(text in told() for text in ("city: city 0", f'interest in {liked}"'))
    mark("category", "Garden")
    mark("column", "city")
    assert not any(text in told() for text in ("city", f'{liked}"'))
    assert people.owner.get(audience.get_absolute_url()).status_code == 200


def test_a_marked_item_is_not_recommended_from_the_next_request(shop, universe, trained, stored, mark):
    options = {"repeats": False, "click_ranker": True, "teacher": "outcomes", "without": []}
    folder = stored(train(trained.version))
    Recommender.objects.create(universe=universe, folder=folder, options=options, version_number=2)
    first = shop("recommend", user_id="u0001")["items"][0]
    mark("item", first)
    after = shop("recommend", user_id="u0001", top=60)["items"]
    assert first not in after
    assert made_up.group_of(after[:1]) == 1


def test_the_api_lists_and_marks_and_keeps_a_mark_whose_data_is_gone(people, universe):
    api = with_token(people.admin)[0]
    url = f"/api/universes/{universe.pk}/sensitive"
    sent = {"kind": "label", "name": "Group 7, late", "mark": "sensitive"}
    assert api.post(url, sent, "application/json").json()["settings"]["sensitive_marks"]
    [row] = api.get(url, {"kind": "label"}).json()["items"]
    assert (row["name"], row["withheld"], row["about"]) == ("group 7, late", True, "not in the latest tables")
    for wrong in ({"kind": "colour"}, {"mark": "maybe"}, {"name": ""}, {"name": "a\0"}):
        assert api.post(url, sent | wrong, "application/json").status_code == 400
