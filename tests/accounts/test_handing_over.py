"""Work stays with its team when accounts move, and an audience goes to another team without its seed."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.urls import reverse

from audiences.core.accounts.models import Account, Team
from audiences.core.jobs.models import Job
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.lift.models import LiftTest
from audiences.seeds.models import Seed
from audiences.upkeep.schedules.mail import mail_failures
from audiences.upkeep.schedules.models import Schedule
from audiences.upkeep.schedules.tasks import refresh_audiences, start_due
from tests.api.test_api import with_token


@pytest.fixture
def theirs(people):
    return Team.objects.get(name="theirs")


@pytest.fixture
def handed(audience, theirs):
    Audience.objects.update(team=theirs)
    return Audience.objects.get()


def test_its_seed_is_not_exported_with_it(people, handed):
    download = reverse("download-audience", args=[handed.pk])
    api = with_token(people.outsider)[0]
    asked = {"with_seed": "on"}
    refused = [
        people.outsider.get(download, asked),
        people.outsider.get(reverse("preview-export", args=[handed.pk]), asked),
        api.get(f"/api/audiences/{handed.pk}/download", asked),
        api.post(f"/api/audiences/{handed.pk}/exports", asked),
        people.admin.post(download, asked),  # The export would be the new team's.
    ]
    assert ({response.status_code for response in refused}, Export.objects.count()) == ({403}, 0)
    assert people.outsider.get(download).getvalue()
    Seed.objects.update(team=handed.team)
    assert people.outsider.get(download, asked).getvalue()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_its_groups_make_no_seed(people, handed, is_deleted):
    if is_deleted:
        handed.seed.delete()
    assert people.outsider.post(reverse("seed-from-group", args=[handed.pk]), {"group": 0}).status_code == 403
    assert with_token(people.outsider)[0].post(f"/api/audiences/{handed.pk}/groups/0").status_code == 403


def test_its_page_does_not_name_the_seed(people, handed):
    page = people.outsider.get(handed.get_absolute_url()).text
    assert not [text for text in (handed.seed.get_absolute_url(), ">Best<", "with_seed") if text in page]
    assert with_token(people.outsider)[0].get(f"/api/audiences/{handed.pk}").json()["seed_id"] is None
    assert with_token(people.admin)[0].get(f"/api/audiences/{handed.pk}").json()["seed_id"] == handed.seed_id


def test_its_refresh_leaves_the_other_teams_seed_alone(people, universe, handed, work):
    people.owner.post(f"{reverse('new-rule', args=[universe.pk])}?rule=trait", {"trait": "city = city 0"})
    Seed.objects.filter(pk=handed.seed_id).update(rule=work().seed.rule)
    people.outsider.post(reverse("refresh-audience", args=[handed.pk]), {"now": 1})
    assert work().status == "done"
    assert Seed.objects.get(pk=handed.seed_id).folder == handed.seed.folder


def test_the_old_team_cannot_retry_a_job_on_it(people, audience, theirs):
    people.owner.post(reverse("refresh-audience", args=[audience.pk]), {"now": 1})
    job = Job.objects.first()
    job.cancel()
    Audience.objects.update(team=theirs)
    assert people.owner.post(reverse("retry-job", args=[job.pk])).status_code == 403
    assert with_token(people.owner)[0].post(f"/api/jobs/{job.pk}/retry").status_code == 403


def test_scheduled_jobs_stay_with_the_team_that_their_maker_left(people, universe, audience, theirs, mailoutbox):
    people.owner.post(reverse("schedule", args=[universe.pk]), {"every_hours": 24})
    Audience.objects.update(refreshes=True)
    for name in ("owner", "teammate"):
        Account.objects.filter(username=name).update(email=f"{name}@example.com")
    Account.objects.filter(username="owner").update(team=theirs)
    start_due()
    refresh_audiences(universe, Job.objects.get(kind="build"))
    assert set(Job.objects.values_list("team__name", flat=True)) == {"ours"}
    assert audience.name not in people.outsider.get(reverse("jobs")).text
    Job.objects.filter(kind="refresh").update(status="failed")
    mail_failures()
    assert [mail.to for mail in mailoutbox] == [["teammate@example.com"]]


def test_what_an_admin_does_with_a_seed_is_not_shown_to_the_admins_own_team(people, audience, theirs):
    Account.objects.filter(username="admin").update(team=theirs)
    people.admin.post(audience.seed.get_absolute_url(), {"name": "Again", "size": "5%", "method": "cosine"})
    people.admin.post(reverse("new-backtest", args=[audience.seed_id]))
    people.admin.post(reverse("refresh-audience", args=[audience.pk]), {"now": 1})
    assert list(Job.objects.values_list("team__name", flat=True)) == ["ours"] * 4


def test_an_upgrade_takes_back_what_reached_the_wrong_team(people, universe, audience, theirs):
    ours = audience.team
    people.owner.post(reverse("schedule", args=[universe.pk]), {"every_hours": 24})
    Audience.objects.update(team=theirs)
    Job.objects.create(kind="refresh", team=ours, arguments={"audience": audience.pk})
    for name in ("Plain", "Like the best, 10% and its seed"):
        Export.objects.create(name=name, audience=audience, team=theirs, universe=universe, folder=audience.folder)
    Schedule.objects.update(team=None)
    import_module("audiences.migrations.0009_rights").give_work_to_its_team(apps, connection.schema_editor())
    assert (Schedule.objects.get().team, Job.objects.get(kind="refresh").team) == (ours, theirs)
    assert [export.team for export in Export.objects.all()] == [None, theirs]


def test_its_running_test_still_holds_people_back(people, audience, theirs):
    people.owner.post(reverse("download-audience", args=[audience.pk]), {"control": 50})
    held = LiftTest.objects.get().assigned().filter("control")["key"]
    Audience.objects.update(team=theirs)
    assert people.outsider.get(reverse("download-audience", args=[audience.pk]), {"size": "9%"}).getvalue()
    assert set(held)
    assert set(held).isdisjoint(Export.objects.get(team=theirs).current()["key"])


def test_it_is_not_exported_so_far_that_those_missing_are_its_seed(people, handed):
    download = reverse("download-audience", args=[handed.pk])
    api = with_token(people.outsider)[0]
    assert "up to its own size" in people.outsider.get(download, {"size": "100%"}, follow=True).text
    assert api.post(f"/api/audiences/{handed.pk}/exports", {"size": "50-100%"}).status_code == 400
    assert not Export.objects.exists()
    assert people.outsider.get(download, {"size": handed.size}).streaming
    Seed.objects.update(team=handed.team)
    assert people.outsider.get(download, {"size": "100%"}).streaming
