import polars as pl
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from audiences.core.accounts.models import Team
from audiences.universes.models import Universe
from tests import made_up


def upload(client, url, files, **fields):
    return client.post(url, {"tables": [SimpleUploadedFile(n, text.encode()) for n, text in files.items()], **fields})


def test_single_tables_become_a_universe_that_the_team_may_use(people, work):
    Team.objects.filter(name="ours").update(can_add_universes=True)
    files = {"users.csv": made_up.users().write_csv(), "edges.csv": "source,target,<b>x\na,b,1\n", "notes.txt": "hello"}
    upload(people.owner, reverse("new-universe"), files, name="New")
    job = work()
    data = reverse("universe-data", args=[job.universe_id])
    assert f'href="{data}">Check the receipt' in people.teammate.get(job.result_url).text
    page = people.teammate.get(data).text
    assert "Left out <b>email</b>, <b>phone</b>" in page
    assert "Left out <b>&lt;b&gt;x</b>" in page
    assert "notes.txt" in page
    assert people.outsider.get(job.result_url).status_code == 404


def test_a_refused_upload_changes_nothing(people, universe, work):
    upload(people.admin, reverse("new-universe"), {"labels.csv": "user_id\na\n"}, name="New")
    upload(people.owner, reverse("load-universe", args=[universe.pk]), {"labels.csv": "user_id\na\n"}, mode="keep")
    assert "labels.csv has no label column" in people.owner.get(work().get_absolute_url()).text
    assert (Universe.objects.get().identity, universe.versions.count()) == (universe.identity, 1)


def test_a_sharp_drop_waits_for_approval_and_the_previous_build_serves_when_the_next_fails(people, universe, work):
    url = reverse("load-universe", args=[universe.pk])
    upload(people.owner, url, {"users.csv": "user_id\na\nb\n"}, mode="replace", then_build=True)
    waiting = work()
    page = people.owner.get(f"{waiting.get_absolute_url()}?follow", follow=True).text
    assert "2 users, down from 241" in page
    assert universe.versions.count() == 1
    people.teammate.post(reverse("answer-load", args=[waiting.pk]))
    assert work().status == "failed"
    assert Universe.objects.get().build == universe.build
    assert "Nothing in these tables" in people.owner.get(universe.get_absolute_url()).text


def test_settings_are_checked_and_only_an_admin_names_a_path(people, universe):
    url = reverse("universe-settings", args=[universe.pk])
    current = {field.name: field.value() for field in people.admin.get(url).context["form"]}
    assert people.owner.post(url, {**current, "p": 0}).context["form"].errors.keys() == {"p"}
    people.owner.post(url, {**current, "q": 0.5, "word_vectors": "/a/path"})
    assert Universe.objects.get().settings == {"q": 0.5}
    people.admin.post(url, {**current, "word_vectors": "/a/path"})
    assert Universe.objects.get().settings == {"word_vectors": "/a/path"}


def test_an_events_meaning_can_be_changed(people, universe, work):
    events = made_up.events().with_columns(event=pl.Series(["wiggle", "view", "login"] * 960))
    upload(people.owner, reverse("load-universe", args=[universe.pk]), {"events.csv": events.write_csv()}, mode="keep")
    work()
    assert (
        "wiggle: unknown, taken as interest (1)" in people.owner.get(reverse("universe-data", args=[universe.pk])).text
    )
    url = reverse("universe-events", args=[universe.pk])
    current = {field.name: field.value() for field in people.owner.get(url).context["form"]}
    page = people.owner.post(url, {**current, "meaning_wiggle": -1, "weight_wiggle": 2.5}, follow=True).text
    assert "wiggle: no interest (-2.50)" in page
    assert Universe.objects.get().settings == {"event_weights": {"wiggle": -2.5}}


def test_only_an_admin_runs_a_query(people, universe, work):
    upload(people.owner, reverse("load-universe", args=[universe.pk]), {"events.sql": "SELECT 1"}, mode="keep")
    assert "only an admin" in work().error
