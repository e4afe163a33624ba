import threading
from types import SimpleNamespace

from audiences.crowding import THREADS
from lookalike.server import ThreadsOnDemand
from tests.waiting import wait_for


def test_requests_that_wait_each_get_a_thread_up_to_the_limit():
    dispatcher, go, started = ThreadsOnDemand(), threading.Event(), []
    task = SimpleNamespace(service=lambda: (started.append(1), go.wait()))
    for count in range(1, THREADS + 1):
        dispatcher.add_task(task)
        wait_for(lambda count=count: len(started) == count)
    dispatcher.add_task(task)
    assert len(dispatcher.threads) == THREADS
    go.set()
    wait_for(lambda: len(started) == THREADS + 1)
    dispatcher.shutdown()
