"""An audience that is shared with another team, or handed over to it."""

import re

import pytest
from django.urls import reverse

from audiences.core.accounts.models import Team
from audiences.core.audit import AuditEntry
from audiences.expansions import handover
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.lift.models import LiftTest
from audiences.seeds.models import Seed
from tests.api.test_api import with_token
from tests.exports.test_export import download


@pytest.fixture
def theirs(people):
    return people.outsider.account.team


@pytest.fixture
def shared(people, audience, theirs):
    people.teammate.post(reverse("share-audience", args=[audience.pk]), {"teams": [theirs.pk]})
    return audience


def ids(client, audience, **query):
    return {row["user_id"] for row in download(client, audience, **query)}


def logged():
    return [str(entry) for entry in AuditEntry.objects.order_by("pk").exclude(action="exported")]


def copy_of(audience, **changes):
    copy = Audience.objects.get(pk=audience.pk)
    copy.pk = copy.job = None
    for name, value in changes.items():
        setattr(copy, name, value)
    copy.save()
    return copy


def test_the_other_team_downloads_under_its_own_rights_and_owns_the_export(people, shared, theirs):
    assert download(people.outsider, shared) == download(people.owner, shared)
    export = Export.objects.get(team=theirs)
    assert people.owner.get(export.get_absolute_url()).status_code == 404
    address = reverse("download-audience", args=[shared.pk])
    theirs.grants.update(contacts=False)
    assert people.outsider.get(address, {"contacts": "on"}).status_code == 403

    people.owner.post(reverse("share-audience", args=[shared.pk]))
    assert people.outsider.get(address).status_code == 404
    assert people.outsider.get(reverse("download-removals", args=[export.pk])).status_code == 200
    assert logged() == [
        "teammate shared the audience Like the best with theirs",
        "owner stopped sharing the audience Like the best with theirs",
    ]


def test_sharing_gives_no_seed_no_larger_size_no_test_and_no_say(people, shared, theirs):
    api = with_token(people.outsider)[0]
    address = f"/api/audiences/{shared.pk}"
    assert handover.export_limit(shared, people.outsider.account) == 22
    assert handover.export_limit(shared, people.owner.account) is None
    for size in ("23", "100%", "10-11%"):
        assert "up to its own size" in api.post(f"{address}/exports", {"size": size}).json()["detail"]
    for asked in ({"with_seed": True}, {"control": 10}):
        assert api.post(f"{address}/exports", asked).status_code == 403
    assert api.post(f"{address}/sharing", {"teams": ""}).status_code == 404
    assert api.post(f"{address}/hand-over", {"team": theirs.pk}).status_code == 404
    assert not Export.objects.exists()


def test_both_teams_control_groups_stay_out_and_the_export_joins_no_test(people, shared, theirs):
    Audience.objects.update(size="80%")
    everyone = ids(people.outsider, shared)
    earlier = reverse("download-export", args=[Export.objects.get().pk])
    people.owner.post(reverse("download-audience", args=[shared.pk]), {"control": 40})
    treated = ids(people.owner, shared)
    assert ids(people.outsider, shared) == treated < everyone
    assert len(people.outsider.get(earlier).getvalue().split()) == len(treated) + 1
    assert not Export.objects.filter(team=theirs).exclude(lift_test=None).exists()

    their_own = copy_of(shared, team=theirs)
    people.outsider.post(reverse("download-audience", args=[their_own.pk]), {"control": 40, "everywhere": "on"})
    assert ids(people.outsider, shared) == treated & ids(people.outsider, their_own) < treated
    assert ids(people.owner, shared) == treated
    assert people.outsider.get(shared.get_absolute_url()).context["people"] == len(ids(people.outsider, shared))


def test_only_a_team_that_can_view_the_universe_is_offered(people, audience, theirs):
    stranger = Team.objects.create(name="strangers")
    api = with_token(people.owner)[0]
    address = f"/api/audiences/{audience.pk}"
    assert api.get(f"{address}/sharing").json()["other_teams"] == [{"id": theirs.pk, "name": "theirs"}]
    assert api.post(f"{address}/sharing", {"teams": [stranger.pk]}).status_code == 400
    assert api.post(f"{address}/hand-over", {"team": stranger.pk}).status_code == 400
    assert api.post(f"{address}/sharing", {"teams": [theirs.pk]}).json()["shared_with"][0]["name"] == "theirs"


def test_handing_over_says_first_what_depends_on_it(people, shared, theirs):
    segment = {"method": Audience.SEGMENT, "seed": None}
    used = copy_of(shared, name="French", options={"rule": {"field": "age", "op": ">", "value": 1}}, **segment)
    copy_of(shared, name="Built on it", options={"rule": {"in_audience": shared.pk}}, **segment)
    Audience.objects.filter(pk=shared.pk).update(options={"only_segments": [used.pk]})
    people.owner.post(reverse("download-audience", args=[shared.pk]), {"control": 40})
    address = reverse("hand-over-audience", args=[shared.pk])
    page = people.owner.get(address, {"team": theirs.pk}).text
    for words in ("A test of it runs until", "It uses “French”", "definition of “Built on it”", "its own size, 10%"):
        assert words in page
    assert Audience.objects.get(pk=shared.pk).team != theirs

    confirmed = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', page))
    assert people.owner.post(address, confirmed).url == reverse("audiences")
    shared.refresh_from_db()
    assert (shared.team, shared.shared_with.count()) == (theirs, 0)
    assert shared.seed.team == LiftTest.objects.get().team == people.owner.account.team
    assert logged()[-1] == "owner handed over the audience Like the best from ours to theirs"
    # The seed stayed behind, so it is not the new team's to give.
    back = {"team": people.owner.account.team_id, "with_seed": True}
    assert with_token(people.outsider)[0].post(f"/api/audiences/{shared.pk}/hand-over", back).status_code == 400


def test_an_admin_shares_and_hands_over_work_that_has_no_team(people, audience, theirs):
    Audience.objects.update(team=None)
    Seed.objects.update(team=None)
    ours = people.owner.account.team
    assert "belongs to no team" in people.admin.get(audience.get_absolute_url()).text
    people.admin.post(reverse("share-audience", args=[audience.pk]), {"teams": [ours.pk]})
    assert len(ids(people.owner, audience)) == 22
    assert "up to its own size" in people.owner.get(reverse("preview-export", args=[audience.pk]), {"size": 99}).text

    asked = {"team": theirs.pk, "with_seed": True}
    with_token(people.admin)[0].post(f"/api/audiences/{audience.pk}/hand-over", asked, "application/json")
    assert len(ids(people.outsider, audience, size="100%", with_seed="on")) == 240
    assert "admin handed over the seed Best from the admins to theirs" in logged()


def test_the_old_team_may_keep_it_shared(people, audience, theirs):
    asked = {"team": theirs.pk, "keep_shared": "on"}
    assert (
        people.owner.post(reverse("hand-over-audience", args=[audience.pk]), asked).url == f"/audiences/{audience.pk}/"
    )
    assert len(ids(people.owner, audience)) == 22
    assert people.owner.post(reverse("share-audience", args=[audience.pk])).status_code == 404
