"""Vendors' exports, a TOML file each. Names are in the spelling of `words.spelt`.

Each `[[export]]` is one kind of file:

- `table`: what it is.
- `needs`: groups of headers. It must have one of each group.
- `roles`: for each role, its headers, the best first. Where a role repeats, all that are present get it.
- `either`: the same for a role that repeats, of which only the best that is present is wanted.
- `meanings`: by header, what a value means where the general words would not say, or would be wrong.
"""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from workers.reading.words import spelt


@dataclass(frozen=True)
class Layout:
    vendor: str
    table: str
    needs: list[list[str]]
    roles: dict[str, list[str]] = field(default_factory=dict)
    either: dict[str, list[str]] = field(default_factory=dict)
    meanings: dict[str, dict[str, str]] = field(default_factory=dict)


@cache
def known_layouts() -> list[Layout]:
    layouts = []
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        vendor = tomllib.loads(file.read_text("utf-8"))
        layouts += [Layout(vendor["name"], **export) for export in vendor["export"]]
    return layouts


def layout_of(headers: Iterable[str]) -> Layout | None:
    """The first vendor's export that these headers fit, if any."""
    names = set(map(spelt, headers))
    for layout in known_layouts():
        if all(names.intersection(group) for group in layout.needs):
            return layout
    return None
