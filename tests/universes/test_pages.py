from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from audiences.models import Team, Universe
from tests import made_up


def upload(client, url, files, **fields):
    return client.post(url, {"tables": [SimpleUploadedFile(n, text.encode()) for n, text in files.items()], **fields})


def test_single_tables_become_a_universe_that_the_team_may_use(people, work):
    Team.objects.filter(name="ours").update(can_add_universes=True)
    files = {"users.csv": made_up.users().write_csv(), "edges.csv": "source,target,<b>x\na,b,1\n", "notes.txt": "hello"}
    upload(people.owner, reverse("new-universe"), files, name="New")
    job = work()
    page = people.teammate.get(job.result_url).text
    assert "Left out <b>email</b>" in page
    assert "Left out <b>&lt;b&gt;x</b>" in page
    assert "notes.txt" in page
    assert people.outsider.get(job.result_url).status_code == 404


def test_a_refused_upload_changes_nothing(people, universe, work):
    upload(people.admin, reverse("new-universe"), {"labels.csv": "user_id\na\n"}, name="New")
    upload(people.owner, reverse("load-universe", args=[universe.pk]), {"labels.csv": "user_id\na\n"})
    assert "labels.csv has no label column" in people.owner.get(work().get_absolute_url()).text
    assert (Universe.objects.get().identity, universe.versions.count()) == (universe.identity, 1)


def test_the_previous_build_serves_when_the_next_one_fails(people, universe, work):
    upload(
        people.owner, reverse("load-universe", args=[universe.pk]), {"users.csv": "user_id\na\nb\n"}, then_build=True
    )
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
