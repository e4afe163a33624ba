from dataclasses import replace

import polars as pl
import pytest
from django.urls import reverse

from audiences.core.jobs.models import Job
from audiences.recommendations.models import Recommender
from audiences.serving.visitors import Visitor
from tests import made_up
from tests.recommendations.test_recommender import train
from workers.universe.identity import Identity


@pytest.fixture
def catalogue(shop, universe):
    universe.build.version = universe.latest_version
    universe.build.save()


@pytest.fixture(scope="module")
def made(trained):
    return train(trained.version)


@pytest.fixture
def recommender(catalogue, universe, made, stored):
    options = {"repeats": False, "click_ranker": False, "teacher": "outcomes", "without": []}
    Recommender.objects.create(universe=universe, folder=stored(made), options=options, version_number=2)


def test_a_user_is_found_by_id_or_e_mail_and_a_stranger_is_called_one(recommender, people, universe):
    def page(typed):
        return people.owner.post(reverse("recommendations", args=[universe.pk]), {"user_id": typed})

    own = page("u0001")
    assert page(" U0001@Example.com").context["stages"] == own.context["stages"]
    assert "Often goes with" in own.text
    assert not [word for word in ("NDCG", "SDM", "Pre-rank", "Liked") if word in own.text]
    assert "Nobody has this id or e-mail" in page("nobody@example.com").text


def test_without_the_contacts_right_no_answer_tells_whose_an_e_mail_is(recommender, shop, people, universe):
    people.grant.update(contacts=False)
    address = reverse("recommendations", args=[universe.pk])
    for typed in ("u0001@example.com", "nobody@example.com", "+44 20 7946 0000"):
        page = people.owner.post(address, {"user_id": typed})
        assert "stages" not in page.context
        assert "needs the “contacts” right" in page.text
        assert "needs the “contacts” right" in shop("recommend", user_id=typed, explain=True)["detail"]
        assert "needs the “contacts” right" in shop("score", user_id=typed, items=["i1"])["detail"]
    assert people.owner.post(address, {"user_id": "u0001"}).context["is_user"]
    assert people.owner.post(address, {"anyone": "1"}).context["stages"]["history"]
    assert shop("score", user_id="u0001", items=["i1"])["scores"]


def test_an_id_that_is_a_bare_phone_passes_for_a_strangers(recommender, shop, people, universe, stored, tmp_path):
    identity = Identity.read(universe.identity.path)
    renamed = identity.people.with_columns(
        user_id=pl.col("user_id").replace({"u0001": "4155550101", "u0002": "7000000002"}),
        phone=pl.when(user_id="u0001").then(pl.lit("+14155550101")),
    )
    replace(identity, people=renamed).write(tmp_path / "identity")
    universe.identity = stored(tmp_path / "identity")
    universe.save()

    def history(user_id):
        return shop("recommend", user_id=user_id, explain=True)["stages"]["history"]["count"]

    assert history("4155550101")
    people.grant.update(contacts=False)
    assert not history("4155550101")
    assert history("7000000002")
    customer, stranger = (shop("score", user_id=phone, items=["i1"]) for phone in ("4155550101", "4155550199"))
    assert customer["scores"] == pytest.approx(stranger["scores"])

    for phone in ("4155550101", "4155550199"):
        shop("live-events", events=[{"user_id": phone, "item_id": "i1", "event": "view"}])
    assert history("4155550101") == history("4155550199")


def test_an_item_that_no_table_has_is_refused_on_the_form(catalogue, people, universe):
    address = reverse("item-audience", args=[universe.pk])
    assert "No product has the name or id “i999”" in people.owner.post(address, {"item": "i999", "size": "5%"}).text
    assert not Job.objects.exists()
    people.owner.post(address, {"item": "i1", "size": "5%"})
    assert Job.objects.get().arguments["rule"]["answers"] == {"item": "i1"}


def test_a_customer_named_by_e_mail_is_that_customer_and_a_block_can_be_lifted(recommender, shop, people):
    def send(event, user_id=" U0001@Example.com"):
        return shop("live-events", events=[{"user_id": user_id, "item_id": first, "event": event}])

    def listed():
        return shop("recommend", user_id="u0001", top=60)["items"]

    first = listed()[0]
    by_email = shop("recommend", user_id="u0001@example.com", top=60)
    assert (by_email["items"], by_email["known_user"]) == (listed(), True)
    assert not shop("recommend", user_id="nobody@example.com")["known_user"]
    assert send("block", "nobody@example.com")["unknown_users"] == ["nobody@example.com"]
    assert send("block")["unknown_users"] == []
    assert first not in listed()
    assert send("unblock")["unknown_events"] == []
    assert first in listed()

    people.grant.update(contacts=False)
    for address in ("u0001@example.com", "nobody@example.com"):
        answer = send("block", address)
        assert (answer["unknown_users"], answer["unchecked_users"]) == ([], [address])
    assert first in listed()


def test_a_contact_names_one_person_under_all_their_ids(shop, universe, stored, tmp_path):
    identity = Identity.read(universe.identity.path)
    emails = {"u0002@example.com": "u0001@example.com", "u0003@example.com": "noemail@example.com"}
    phones = {"u0004": "+14155550104", "u0005": "+14155550105", "u0006": "+14155550105"}
    changed = identity.people.with_columns(
        email=pl.col("email").replace(emails), phone=pl.col("user_id").replace_strict(phones, default=None)
    )
    replace(identity, people=changed).write(tmp_path / "identity")
    universe.identity = stored(tmp_path / "identity")
    universe.save()

    named = ["u0001@example.com", "noemail@example.com", "+1 (415) 555-0104", "+14155550105"]
    answer = shop("live-events", events=[{"user_id": name, "item_id": "i1", "event": "block"} for name in named])
    assert answer["unknown_users"] == ["noemail@example.com", "+14155550105"]
    blockers = [user_id for user_id in made_up.ids(range(8)) if Visitor.of(universe, user_id).events]
    assert blockers == ["u0001", "u0002", "u0004"]


def test_an_empty_list_says_why(recommender, shop, people, universe):
    assert shop("recommend", user_id="newcomer")["why_empty"] is None
    Recommender.objects.update(options=Recommender.objects.get().options | {"without": ["popular"]})
    answer = shop("recommend", user_id="newcomer")
    assert (answer["items"], "switched off" in answer["why_empty"], "stages" in answer) == ([], True, False)
    page = people.owner.post(reverse("recommendations", args=[universe.pk]), {"user_id": "newcomer"})
    assert answer["why_empty"] in page.text


def test_the_page_says_when_training_failed(catalogue, people, universe):
    people.owner.post(reverse("prepare-recommender", args=[universe.pk]), {"teacher": "outcomes"})
    address = reverse("recommendations", args=[universe.pk])
    assert "Prepare a recommender" not in people.owner.get(address).text
    Job.objects.update(status="failed", error="There are too few events.")
    assert "There are too few events." in people.owner.get(address).text


def test_a_persons_picks_are_the_recommenders(recommender, shop, people, universe):
    people.grant.update(export=False)
    picks = shop("person", person="u0001")["person"]["picks"]
    assert [pick["item_id"] for pick in picks] == shop("recommend", user_id="u0001", top=6)["items"]
    assert len(picks) == 6
