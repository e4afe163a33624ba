"""The life of a model process: how it fails, when it is evicted, and that it ends with its site."""

import psutil
import pytest

from audiences.serving import processes
from audiences.serving.child import NotReady
from tests.jobs.served import ECHO, EchoSetup
from tests.waiting import wait_for
from workers.core.errors import BadInput


@pytest.fixture(autouse=True)
def stop_processes():
    yield
    processes.stop_all()


def echo(name, policy="first"):
    return processes.model_process(name, ECHO, EchoSetup(policy))


def process_id(name, policy="first"):
    return echo(name, policy).ask("hello")


def test_the_least_recently_used_process_is_evicted_and_starts_again_when_asked(monkeypatch):
    monkeypatch.setattr(processes, "MAX_PROCESSES", 2)
    first = process_id("first")
    second = process_id("second")
    assert process_id("first") == first
    third = process_id("third")
    assert [psutil.pid_exists(pid) for pid in (first, second, third)] == [True, False, True]
    assert process_id("second") != second
    assert not psutil.pid_exists(first)


def test_an_evicted_process_lasts_while_a_request_holds_it(monkeypatch):
    monkeypatch.setattr(processes, "MAX_PROCESSES", 1)
    held = echo("first")
    pid = held.ask("hello")
    echo("second")
    assert held.ask("hello") == pid
    del held
    assert not psutil.pid_exists(pid)


def test_a_process_never_answers_under_another_policy():
    old = process_id("model")
    assert processes.ready("model", "second") is None
    assert process_id("model", policy="second") != old
    assert not psutil.pid_exists(old)


def test_a_request_that_fails_leaves_the_process_running():
    pid = process_id("model")
    with pytest.raises(BadInput, match="Mend the request"):
        echo("model").ask("refuse")
    with pytest.raises(RuntimeError, match="KeyError"):
        echo("model").ask("crash")
    assert process_id("model") == pid


def test_a_process_that_hangs_is_replaced(monkeypatch):
    pid = process_id("model")
    with monkeypatch.context() as impatient:
        impatient.setattr(processes, "ANSWER_SECONDS", 0.1)
        with pytest.raises(NotReady, match="did not answer"):
            echo("model").ask("hang")
    assert process_id("model") != pid


def test_even_a_busy_process_ends_with_its_site():
    process = echo("model")
    process.start()
    process.child.connection.send("hang")
    process.child.popen.stdin.close()  # As the death of the site does.
    wait_for(lambda: not process.child.is_alive, 20)
