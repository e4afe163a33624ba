import errno
import gc

import pytest
from django.db import OperationalError
from django.urls import reverse

from audiences.core import crowding, storage


def test_health_says_which_part_is_missing(universe, client):
    parts = {"database": True, "storage": True, "broker": True, "workers": False}
    assert client.get("/health").json() == {"status": "degraded", **parts}
    storage.delete(universe.identity.key)
    assert client.get("/health").status_code == 503


def test_metrics_need_their_token(people, audience, settings, client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    settings.METRICS_TOKEN = "a secret"
    people.owner.get(audience.get_absolute_url())
    assert people.admin.get("/metrics", headers={"Authorization": "Bearer another"}).status_code == 401
    text = client.get("/metrics", headers={"Authorization": "Bearer a secret"}).text
    assert 'lookalike_jobs{kind="expand",status="done"} 1.0' in text
    assert 'lookalike_request_seconds_count{status="2xx",view="audience"}' in text


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (OperationalError("connection refused"), 503, "database cannot be reached"),
        (storage.Unreachable("timeout"), 503, "storage cannot be reached"),
        (OSError(errno.ENOSPC, "No space left on device"), 507, "disk is full"),
    ],
)
def test_a_page_names_what_went_away(people, audience, monkeypatch, error, status, cause):
    def fail(key):
        raise error

    monkeypatch.setattr(storage, "fetch", fail)
    people.owner.raise_request_exception = False
    response = people.owner.get(audience.get_absolute_url())
    assert (response.status_code, cause in response.text) == (status, True)


def test_downloads_leave_threads_for_pages(people, audience):
    gc.collect()
    url = reverse("download-audience", args=[audience.pk])
    people.owner.raise_request_exception = False
    started = [people.owner.get(url) for _ in range(crowding.DOWNLOADS + 1)]
    assert [response.status_code for response in started[-2:]] == [200, 503]
    assert people.owner.get(audience.get_absolute_url()).status_code == 200
    for response in started[:-1]:
        response.getvalue()
    assert people.owner.get(url).getvalue()
