"""The log of served requests while the database is away."""

import zlib
from collections import deque
from contextlib import contextmanager

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from audiences.clicks import request_log
from audiences.clicks.models import Ranker, Served


@pytest.fixture
def log(universe, monkeypatch):
    """Queue requests with these ids. At most three can wait, and only the test flushes them."""
    monkeypatch.setattr(request_log, "_start_flushing", lambda: None)
    monkeypatch.setattr(request_log, "MAX_WAITING", 3)
    monkeypatch.setattr(request_log, "_waiting", deque(maxlen=3))
    ranker = Ranker.objects.create(universe=universe, model="lr", folder=universe.identity)

    def log(*request_ids):
        for request_id in request_ids:
            served = Served(
                universe=universe, ranker=ranker, request_id=request_id, at=timezone.now(), features=b"features"
            )
            request_log.log_served(served)

    return log


@contextmanager
def database_away(from_statement="", meanwhile=lambda: None):
    def refuse(execute, sql, *arguments):
        if not sql.startswith(from_statement):
            return execute(sql, *arguments)
        meanwhile()
        raise OperationalError("connection refused")

    with connection.execute_wrapper(refuse):
        yield


def logged_ids():
    return list(Served.objects.order_by("pk").values_list("request_id", flat=True))


@pytest.mark.parametrize("from_statement", ["SELECT", "INSERT"])
def test_requests_wait_out_an_outage_and_are_logged_once_in_order(log, from_statement):
    log("a", "b")
    with database_away(from_statement):
        request_log.flush()
        log("c")
        request_log.flush()
    assert logged_ids() == []
    request_log.flush()
    request_log.flush()
    assert logged_ids() == ["a", "b", "c"]
    assert {zlib.decompress(served.features) for served in Served.objects.all()} == {b"features"}


def test_a_long_outage_drops_the_oldest_requests(log):
    log("a", "b", "c", "d")
    with database_away(meanwhile=lambda: log("e")):
        request_log.flush()
    request_log.flush()
    assert logged_ids() == ["c", "d", "e"]


def test_a_request_whose_ranker_was_deleted_meanwhile_is_dropped(log):
    log("a")
    Ranker.objects.all().delete()
    request_log.flush()
    assert logged_ids() == []
