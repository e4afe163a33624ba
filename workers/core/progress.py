"""How a computation tells whoever runs it how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The share that is done, or the next point of a learning curve.
Point = dict[str, float]
News = float | Point
Listener = Callable[[News], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(news: News) -> None:
    if listen := listener.get():
        listen(news)


@contextmanager
def recording() -> Iterator[list[Point]]:
    """The points that are reported meanwhile. They still reach whoever is listening."""
    points: list[Point] = []
    outer = listener.get()

    def listen(news: News) -> None:
        if isinstance(news, dict):
            points.append(news)
        if outer:
            outer(news)

    token = listener.set(listen)
    try:
        yield points
    finally:
        listener.reset(token)
