"""Progress reports from a computation to whoever runs it, such as a job's page or a command's progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# One point of a learning curve: figures by name.
Point = dict[str, float]
# Either the share of the work that is done, from 0 to 1, or the next point of a learning curve.
ProgressUpdate = float | Point
Listener = Callable[[ProgressUpdate], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(news: ProgressUpdate) -> None:
    """Pass progress to the current listener. Without one, do nothing."""
    listen = listener.get()
    if listen:
        listen(news)


@contextmanager
def recording() -> Iterator[list[Point]]:
    """Collect the learning-curve points reported inside the `with` block. The current listener still gets them."""
    points: list[Point] = []
    outer_listener = listener.get()

    def listen(news: ProgressUpdate) -> None:
        if isinstance(news, dict):
            points.append(news)
        if outer_listener:
            outer_listener(news)

    token = listener.set(listen)
    try:
        yield points
    finally:
        listener.reset(token)
