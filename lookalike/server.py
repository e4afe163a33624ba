"""The site's HTTP server."""

from typing import Any

import waitress
from django.conf import settings
from waitress.task import ThreadedTaskDispatcher

from audiences.crowding import THREADS
from lookalike.wsgi import application


class ThreadsOnDemand(ThreadedTaskDispatcher):
    """Threads take turns, each with a database connection of its own. The fewer there are, the warmer each stays."""

    def add_task(self, task: Any) -> None:
        super().add_task(task)
        with self.lock:
            wanted = min(THREADS, self.active_count + len(self.queue))
        if len(self.threads) < wanted:
            self.set_thread_count(len(self.threads) + 1)


def create_server(host: str, port: int) -> Any:
    limits = {"connection_limit": 500, "max_request_body_size": settings.MAX_UPLOAD_BYTES}
    return waitress.create_server(application, host=host, port=port, _dispatcher=ThreadsOnDemand(), **limits)
