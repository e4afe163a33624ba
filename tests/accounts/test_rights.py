import pytest
from django.urls import reverse

from audiences.core.accounts.models import Grant
from tests.api.test_api import with_token


def held(people):
    return people.grant.get().rights()


def save_team(people, universe, rights):
    address = reverse("team", args=[people.owner.account.team_id])
    return people.admin.post(address, {"name": "ours", f"rights_{universe.pk}": rights}, follow=True)


def test_unticking_view_revokes_every_right_and_says_so(people, universe):
    assert "no longer has any right in shop" in save_team(people, universe, ["export", "serve"]).text
    assert not any(people.grant.values_list(*Grant.RIGHTS).get())
    assert people.owner.get(universe.get_absolute_url()).status_code == 404


def test_ticking_a_first_right_brings_view(people, universe):
    save_team(people, universe, [])
    save_team(people, universe, ["export"])
    assert held(people) == ["view", "export"]


@pytest.mark.parametrize(("sent", "rights"), [("export", ["view", "export"]), ("", [])])
def test_the_api_takes_a_right_alone_or_none(people, universe, sent, rights):
    api = with_token(people.admin)[0]
    api.post(f"/api/teams?id={people.owner.account.team_id}", {f"rights_{universe.pk}": sent})
    assert held(people) == rights


def test_renaming_a_team_does_not_give_back_a_revoked_view(people):
    people.grant.update(view=False)
    with_token(people.admin)[0].post(f"/api/teams?id={people.owner.account.team_id}", {"name": "renamed"})
    assert held(people) == []
