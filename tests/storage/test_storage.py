from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from audiences.core import storage
from audiences.core.jobs.models import Folder, PendingFolder
from audiences.core.jobs.tidy import tidy_this_machine
from audiences.universes.models import Build, Version
from audiences.upkeep import retention
from tests.exports.test_export import download
from workers.core.manifest import write_manifest


def is_stored(key):
    return default_storage.exists(f"{key}/manifest.json")


@pytest.fixture
def files(stored, tmp_path):
    folder = tmp_path / "result"
    folder.mkdir()
    (folder / "a b.bin").write_bytes(b"\0\1")
    write_manifest(folder, {"answer": 42})
    return folder


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(retention, "GRACE", timedelta(seconds=-1))


def test_another_machine_reads_what_this_one_stored(files, settings, tmp_path):
    folder = Folder.store(files)
    settings.CACHE = tmp_path / "elsewhere"
    assert (folder.path / "a b.bin").read_bytes() == b"\0\1"


def test_files_whose_writer_died_go_when_they_are_due_and_not_before(files):
    key = PendingFolder.note()
    storage.publish(key, files)
    retention.tidy()
    assert is_stored(key)
    PendingFolder.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    retention.tidy()
    assert not is_stored(key)


def test_files_that_this_database_never_knew_are_left_alone(files, no_grace):
    key = storage.new_key()
    storage.publish(key, files)
    retention.tidy()
    assert is_stored(key)


def test_a_machine_drops_its_copy_of_what_another_deleted(stored, settings):
    copy = settings.CACHE / storage.new_key()
    copy.mkdir(parents=True)
    tidy_this_machine()
    assert not copy.exists()


def test_tidying_deletes_only_what_nothing_needs(audience, no_grace):
    folders = list(Folder.objects.all())
    ranking = audience.folder
    audience.delete()
    retention.tidy()
    assert [folder for folder in folders if not is_stored(folder.key)] == [ranking]


def test_old_builds_and_versions_go_and_their_audiences_stay(people, audience, planted, stored, no_grace):
    universe = audience.universe
    first = audience.build
    before = download(people.owner, audience)
    for number in range(2, 5):
        version = Version.objects.create(universe=universe, number=number, folder=stored(planted.version))
        universe.build = Build.objects.create(version=version, folder=stored(planted.build))
    universe.save()
    retention.tidy()
    assert (Build.objects.count(), Version.objects.count(), is_stored(first.folder.key)) == (2, 4, False)
    Version.objects.update(created_at=timezone.now() - timedelta(days=8))
    retention.tidy()
    assert sorted(Version.objects.values_list("number", flat=True)) == [2, 3, 4]
    assert download(people.owner, audience) == before
    assert people.owner.get(audience.get_absolute_url()).status_code == 200
