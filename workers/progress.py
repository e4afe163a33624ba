"""How a computation tells whoever runs it how far it has come."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[float], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(fraction: float) -> None:
    if listen := listener.get():
        listen(fraction)
