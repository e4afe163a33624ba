import pytest
from django.urls import reverse

from audiences.models import Job, Recommender
from tests.recommend.test_recommender import train


@pytest.fixture
def catalogue(shop, universe):
    universe.build.version = universe.latest_version
    universe.build.save()


def test_a_user_is_found_by_id_or_e_mail_and_a_stranger_is_called_one(catalogue, people, universe, trained, stored):
    options = {"repeats": False, "click_ranker": False, "teacher": "outcomes", "without": []}
    Recommender.objects.create(
        universe=universe, folder=stored(train(trained.version)), options=options, version_number=2
    )

    def page(typed):
        return people.owner.post(reverse("recommendations", args=[universe.pk]), {"user_id": typed})

    assert page(" U0001@Example.com").context["stages"] == (own := page("u0001")).context["stages"]
    assert "Often liked with" in own.text
    assert "No user has this id or e-mail" in page("nobody@example.com").text


def test_an_item_that_no_table_has_is_refused_on_the_form(catalogue, people, universe):
    address = reverse("item-audience", args=[universe.pk])
    assert "No item has the name or id “i999”" in people.owner.post(address, {"item": "i999", "size": "5%"}).text
    assert not Job.objects.exists()
    people.owner.post(address, {"item": "i1", "size": "5%"})
    assert Job.objects.get().arguments["rule"]["answers"] == {"item": "i1"}
