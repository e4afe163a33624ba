"""A served model stays in memory in a model process, and answers typed requests from the site.

As with stages, a package declares it in a module that imports no model library, so that the site can name the model
without loading it. Its setup, requests and answers are dataclasses of plain values, which travel by pickle.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Setup = TypeVar("Setup")
Query = TypeVar("Query")
Answer = TypeVar("Answer")

# Loads a model's files, warms it up, and returns the function that answers one request.
Loader = Callable[[Setup], Callable[[Query], Answer]]

# By module. A loader is listed once its module is imported.
_loaders: dict[str, Loader[Any, Any, Any]] = {}


@dataclass(frozen=True)
class ServedModel(Generic[Setup, Query, Answer]):
    # The folders and settings that it is loaded from.
    setup: type[Setup]
    takes: type[Query]
    returns: type[Answer]
    # Where its loader is, marked with `@MODEL.implement`.
    module: str

    def implement(self, loader: Loader[Setup, Query, Answer]) -> Loader[Setup, Query, Answer]:
        _loaders[self.module] = loader
        return loader

    def load(self, setup: Setup) -> Callable[[Query], Answer]:
        """Load the model in this process, and return the function that answers one request."""
        importlib.import_module(self.module)
        return _loaders[self.module](setup)


@dataclass(frozen=True)
class FailedRequest:
    """What a model process sends in place of an answer. For a crash, the message is the traceback."""

    message: str
    is_bad_input: bool
