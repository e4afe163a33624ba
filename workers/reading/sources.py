"""Where each table comes from: a file, a folder of parts, or a SQL query."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from workers.errors import BadInput
from workers.reading import bucket, limits
from workers.reading.archive import is_clutter, is_workbook, unpack
from workers.reading.cells import Sheet, read_sheets
from workers.reading.layout import plain_name
from workers.reading.schema import TABLES
from workers.reading.warehouse import run_query

ORDERS = "orders"
OTHER_NAMES = {"customers": "users", "contacts": "users", "products": "items", "transactions": ORDERS, "sales": ORDERS}
PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
MAX_PARTS = 100_000


@dataclass
class Sources:
    folder: Path
    may_query: bool
    paths: dict[str, Path] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)

    def parts(self, name: str) -> list[list[Sheet]]:
        """The sheets of each file of a table."""
        path = self.paths[name]
        files = _files_in(path) if path.is_dir() else [path]
        if not 0 < len(files) <= MAX_PARTS:
            raise BadInput(f"The folder {path.name} must hold from 1 to {MAX_PARTS:,} files.")
        return [self._read(file) for file in files]

    def _read(self, file: Path) -> list[Sheet]:
        if not file.resolve().is_relative_to(self.folder.resolve()):
            raise BadInput(f"{file.name} is a link that leaves the folder. Put the file itself there.")
        if file.suffix.lower() != ".sql":
            return read_sheets(file, limits.TABLE)
        if not self.may_query:
            raise BadInput(f"{file.name} is a query, and only an admin may run one.")
        return [run_query(file)]


def find_sources(source: Path | str, scratch: Path, may_query: bool) -> Sources:
    """`source` is a path, or an address in S3."""
    if isinstance(source, str):
        source = bucket.download(source, scratch / "bucket")
        (scratch := scratch / "unpacked").mkdir()
    sources = Sources(_open(source, scratch), may_query)
    inside = [path for path in sorted(sources.folder.iterdir()) if not is_clutter(path.name)]
    for path in inside:
        name = _table_named(path)
        if not name:
            sources.passed_over += [] if path.suffix.lower() in PICTURES or path.is_dir() else [path.name]
        elif name in sources.paths:
            raise BadInput(
                f"Both {sources.paths[name].name} and {path.name} are the {name} table. "
                f"Keep one, or put them in a folder named {name}."
            )
        else:
            sources.paths[name] = path
    if not sources.paths and len(inside) == 1 and inside[0].is_file():
        return Sources(sources.folder, may_query, {ORDERS: inside[0]})
    if not sources.paths:
        raise BadInput(f"No table found. Name each file after its table, as in users.csv: {', '.join(TABLES)}, orders.")
    if ORDERS in sources.paths and "events" in sources.paths:
        raise BadInput("The orders would become the events table, and there is one already. Load one, then append.")
    return sources


def _table_named(path: Path) -> str | None:
    """As people and shops name their files: "Users (2).csv", "events_2026-03.csv.gz", "orders_export_1.csv"."""
    name = re.sub(r"(_?(export|\d+))+$", "", plain_name(path.name.split(".")[0]))
    name = OTHER_NAMES.get(name, name)
    is_pictures = path.suffix.lower() in PICTURES or (name == "images" and path.is_dir())
    return name if name in (*TABLES, ORDERS) and not is_pictures else None


def _files_in(folder: Path) -> list[Path]:
    """Less the _SUCCESS and .crc files that warehouses write."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("_"))
    return [file for file in files if not is_clutter(str(file.relative_to(folder)))]


def _open(source: Path, scratch: Path) -> Path:
    if not source.exists():
        raise BadInput(f"There is no folder or file {source}.")
    inside = [path for path in source.iterdir() if not is_clutter(path.name)] if source.is_dir() else [source]
    if len(inside) == 1 and inside[0].suffix.lower() == ".zip" and not is_workbook(inside[0], limits.UNIVERSE):
        folder = unpack(inside[0], scratch)
        # A zip of the one folder events/ holds that table's parts.
        holds_parts = folder != scratch and _table_named(folder) and not any(map(_table_named, folder.iterdir()))
        return folder.parent if holds_parts else folder
    if source.is_dir():
        return source
    shutil.copyfile(source, scratch / source.name)
    return scratch
