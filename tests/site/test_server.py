import itertools
import socket
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest

from audiences.core.crowding import THREADS, Download
from lookalike.server import ThreadsOnDemand, create_server
from tests.running import Product
from tests.waiting import wait_for


def test_requests_that_wait_each_get_a_thread_up_to_the_limit():
    dispatcher = ThreadsOnDemand()
    go = threading.Event()
    started = []

    def service():
        started.append(1)
        go.wait()

    task = SimpleNamespace(service=service)
    for count in range(1, THREADS + 1):
        dispatcher.add_task(task)
        wait_for(lambda count=count: len(started) == count)
    dispatcher.add_task(task)
    assert len(dispatcher.threads) == THREADS
    go.set()
    wait_for(lambda: len(started) == THREADS + 1)
    dispatcher.shutdown()


@contextmanager
def downloading(monkeypatch, chunks):
    """A client's socket that has asked for these chunks, and their Download."""
    downloads = []

    def application(environ, start_response):
        start_response("200 OK", [])
        downloads.append(Download(chunks))
        return downloads[0]

    monkeypatch.setattr("lookalike.server.application", application)
    server = create_server("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        with socket.create_connection(("127.0.0.1", server.effective_port), timeout=20) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            wait_for(lambda: downloads)
            yield client, downloads[0]
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(server.close)
        thread.join(5)


def test_a_stalled_download_gives_its_place_back(monkeypatch, settings):
    settings.STALL_SECONDS = 1
    with downloading(monkeypatch, itertools.repeat(bytes(2**20))) as (_, download):
        assert download.close.alive
        wait_for(lambda: not download.close.alive, 10)


def test_a_slow_download_goes_on(monkeypatch, settings):
    settings.STALL_SECONDS = 1

    def chunks():
        yield b"first"
        time.sleep(2)
        yield from itertools.repeat(bytes(2**20), 40)

    with downloading(monkeypatch, chunks()) as (client, _), client.makefile("rb") as body:
        received = 0
        while part := body.read(2**21):
            received += len(part)
            time.sleep(0.15)
    assert received > 40 * 2**20


def guess_password(site, forwarded_for):
    token = "a" * 32
    form = urlencode({"username": "admin", "password": "a wrong one", "csrfmiddlewaretoken": token}).encode()
    headers = {"Cookie": f"csrftoken={token}", "X-Forwarded-For": forwarded_for}
    try:
        with urlopen(Request(f"{site.url}/sign-in/", form, headers)) as response:
            return response.status
    except HTTPError as error:
        return error.code


@pytest.mark.parametrize(
    ("environment", "another_visitor"),
    [
        ({"LOOKALIKE_URL": "https://lookalike.example.com"}, 200),
        ({"LOOKALIKE_URL": "https://lookalike.example.com", "LOOKALIKE_PROXY": "10.0.0.0/24"}, 429),
        ({}, 429),
    ],
)
def test_only_the_proxy_tells_visitors_apart(tmp_path, environment, another_visitor):
    site = Product(tmp_path, **environment)
    try:
        site.start(workers=False)
        for attempt in range(5):  # A proxy adds the true address after whatever the visitor has claimed.
            guess_password(site, f"192.0.2.{attempt}, 198.51.100.1")
        assert guess_password(site, "198.51.100.1") == 429
        assert guess_password(site, "198.51.100.2") == another_visitor
    finally:
        site.stop()
