import polars as pl
import pytest
from django.urls import reverse

from audiences.core.jobs.models import Job
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.seeds.models import Seed
from audiences.upkeep.retention import tidy
from audiences.upkeep.schedules.mail import mail_failures
from audiences.upkeep.schedules.models import Schedule
from audiences.upkeep.schedules.tasks import start_due
from tests import made_up
from tests.exports.test_export import download


def schedule(client, universe, source):
    client.post(reverse("schedule", args=[universe.pk]), {"every_hours": 24, "source": source, "mode": "keep"})


def test_a_run_reloads_rebuilds_and_runs_rules_and_exclusions_again(people, universe, work, tmp_path):
    universe.change_settings({"hidden_width": 64, "vector_width": 16})
    for city in ("city 0", "city 1"):
        people.owner.post(f"{reverse('new-rule', args=[universe.pk])}?rule=trait", {"trait": f"city = {city}"})
    work()
    excluded, seed = Seed.objects.all()
    people.owner.post(
        seed.get_absolute_url(), {"name": "A", "size": "100%", "method": "cosine", "excluded_seeds": excluded.pk}
    )
    work()
    audience = Audience.objects.get()
    people.owner.post(reverse("refresh-audience", args=[audience.pk]), {"refreshes": "on"})
    before = {row["user_id"] for row in download(people.owner, audience)}
    earlier = Export.objects.get()

    # Ten move into the excluded city, and twelve move out of the seed's.
    users = made_up.users()
    leaving, coming = (
        users.filter(city=city)["user_id"].filter(users.filter(city=city)["user_id"] != "u0100")[:n].to_list()
        for city, n in (("city 2", 10), ("city 0", 12))
    )
    moved = (
        pl.when(pl.col("user_id").is_in(leaving))
        .then(pl.lit("city 1"))
        .when(pl.col("user_id").is_in(coming))
        .then(pl.lit("city 3"))
    )
    schedule(
        people.admin,
        universe,
        made_up.write(tmp_path / "nightly", users=users.with_columns(city=moved.otherwise("city"))),
    )
    start_due()
    start_due()
    work()
    assert list(Job.objects.values_list("kind", "status")[:4]) == [
        (kind, "done") for kind in ("refresh", "build", "load", "expand")
    ]
    assert {row["user_id"] for row in download(people.owner, audience)} == before - set(leaving) | set(coming)
    changes = people.owner.get(audience.get_absolute_url()).context["changes"]
    assert [sorted(change["first"]) for change in changes] == [coming, leaving]
    assert Export.objects.get(pk=earlier.pk).current().height == len(before)


@pytest.mark.parametrize(("events", "status"), [("user_id\n", "failed"), ("user_id,item_id\na,i\n", "waiting")])
def test_a_stuck_run_e_mails_its_owners_once(people, universe, audience, work, mailoutbox, tmp_path, events, status):
    for client in (people.admin, people.owner):
        client.account.email = f"{client.account}@example.com"
        client.account.save()
    Audience.objects.update(refreshes=True)
    schedule(people.admin, universe, made_up.write(tmp_path / "in", events=events))
    start_due()
    assert work().status == status
    tidy()
    mail_failures()
    mail_failures()
    assert sorted(mail.to[0] for mail in mailoutbox) == ["admin@example.com", "owner@example.com"]


def test_only_an_admin_schedules_a_path(people, universe):
    schedule(people.owner, universe, "/a/path")
    assert Schedule.objects.get().source == ""
    schedule(people.admin, universe, "/a/path")
    schedule(people.owner, universe, "")
    assert Schedule.objects.get().account == people.admin.account
