from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from audiences.core.jobs.kinds import KINDS, Kind
from audiences.core.jobs.models import Folder, Job, Worker
from audiences.core.jobs.runner import run_job
from tests.jobs import stages


@pytest.fixture
def shared(stored, monkeypatch):
    """Run a job of these stages, while two workers that never get round to anything look alive."""
    monkeypatch.setitem(KINDS, "trial", Kind("builds", stages.fan_out, "view"))
    Worker.objects.bulk_create(Worker(name=name, queue="builds", seen_at=timezone.now()) for name in "ab")

    def shared(*names):
        job = Job.objects.create(kind="trial", arguments={"stages": names})
        run_job(job.pk, "test")
        return Job.objects.get(pk=job.pk)

    return shared


def test_a_job_does_its_own_parts_when_nobody_else_does(shared):
    job = shared("quick", "quick", "quick")
    assert (job.status, job.outcome) == ("done", "[42, 42, 42]")
    assert list(job.parts.values_list("status", flat=True)) == ["done"] * 3
    assert not shared("quick", "quick").parts.exists()


@pytest.mark.parametrize(("stage", "status", "error"), [("refuse", "failed", "Mend"), ("crash", "errored", "crashed")])
def test_a_part_that_goes_wrong_ends_the_job_and_the_other_parts(shared, stage, status, error):
    job = shared("quick", stage, "hang")
    assert (job.status, error in job.error) == (status, True)
    assert [part.status for part in job.parts.order_by("pk")] == ["done", status, "cancelled"]
    assert Folder.objects.count() == 1


def test_a_job_whose_parts_an_earlier_release_queued_still_runs(shared):
    job = Job.objects.create(kind="trial", arguments={"stages": ["quick", "quick"]})
    job.parts.create(kind="stage", arguments={"stage": '{"function": "workers.tables.load:load_universe"}'})
    import_module("audiences.migrations.0015_names").drop_parts(apps, connection.schema_editor())
    run_job(job.pk, "test")
    assert Job.objects.get(pk=job.pk).outcome == "[42, 42]"
    assert list(job.parts.values_list("status", flat=True)) == ["done"] * 2
