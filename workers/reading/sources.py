"""The files of an upload, gathered into sources: a file, several like it, a folder of parts, or a SQL query."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workers.core.errors import BadInput
from workers.reading import bucket, limits
from workers.reading.archive import is_clutter, is_workbook, unpack
from workers.reading.cells import Sheet, read_sheets
from workers.reading.layout import plain_name
from workers.reading.roles import ORDERS
from workers.reading.schema import TABLES
from workers.reading.source import Source, has_documented_headers
from workers.reading.warehouse import run_query
from workers.reading.words import has_words

OTHER_NAMES = {"customers": "users", "contacts": "users", "products": "items", "transactions": ORDERS, "sales": ORDERS}
PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
# A file under no table's name is opened only if it may be a table.
TABULAR = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".gz", ".zip")
MAX_PARTS = 100_000


@dataclass
class Upload:
    """The sources found in an uploaded folder, and the names of the files that were not used."""

    folder: Path
    may_query: bool
    # By file name, the sheets of files that were parsed already.
    parsed: Mapping[str, list[Sheet]] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def read(self, file: Path, key: str, named: str | None) -> list[Source]:
        """A source for each sheet. Of a workbook under a table's name, only the sheet with that table's headers."""
        sheets = self._sheets(file)
        if len(sheets) == 1:
            return [Source.of(sheets[0], key, named)]
        if named in TABLES:
            sources = [Source.of(sheet, key, named) for sheet in sheets]
            holding = [source for source in sources if has_documented_headers(named, source.headers)]
            if len(holding) > 1:
                raise BadInput(f"Both {holding[0].name} and {holding[1].name} hold this table. Keep one.")
            if holding:
                return holding
        keys = [key_of(sheet.name.rpartition(", sheet ")[2]) for sheet in sheets]
        return [Source.of(sheet, own, _table_named(own)) for sheet, own in zip(sheets, keys, strict=True)]

    def _sheets(self, file: Path) -> list[Sheet]:
        if not file.resolve().is_relative_to(self.folder.resolve()):
            raise BadInput(f"{file.name} is a link that leaves the folder. Put the file itself there.")
        if file.suffix.lower() != ".sql":
            return self.parsed.get(file.name) or read_sheets(file, limits.TABLE)
        if not self.may_query:
            raise BadInput(f"{file.name} is a query, and only an admin may run one.")
        return [run_query(file)]


def read_upload(
    source: Path | str, scratch: Path, may_query: bool, parsed: Mapping[str, list[Sheet]] | None = None
) -> Upload:
    """Gather the sources in a file, a folder, a zip or, where `source` is a text, an address in S3.

    `parsed` has, by file name, the sheets that the caller has read already, so that no file is parsed twice.
    """
    if isinstance(source, str):
        source = bucket.download(source, scratch / "bucket")
        scratch = scratch / "unpacked"
        scratch.mkdir()
    upload = Upload(_as_folder(source, scratch), may_query, parsed or {})
    _read_contents(upload)
    _drop_empty_sources(upload)
    return upload


def _read_contents(upload: Upload) -> None:
    paths = [path for path in sorted(upload.folder.iterdir()) if not is_clutter(path.name)]
    if len(paths) > MAX_PARTS and sum(path.suffix.lower() in TABULAR for path in paths) > MAX_PARTS:
        raise BadInput(f"An upload may hold up to {MAX_PARTS:,} tables and parts.")
    from_files = []
    has_tables = any(map(_table_of, paths))
    for path in paths:
        key = key_of(path.name)
        named = _table_of(path)
        if path.is_dir():
            if named:
                upload.sources += _read_folder(upload, path, named)
        elif named or len(paths) == 1:
            from_files += upload.read(path, key, named)
        elif path.suffix.lower() in TABULAR and path.stat().st_size:
            from_files += _read_if_a_table(upload, path, key, has_tables)
        elif path.suffix.lower() not in PICTURES:
            upload.passed_over.append(path.name)
    upload.sources += _grouped(from_files)


def _drop_empty_sources(upload: Upload) -> None:
    """Pass over files with only a header. One that has a table's name, or is the whole upload, is refused."""
    kept = []
    for source in upload.sources:
        if source.rows.height or source.overlong_rows:
            kept.append(source)
        elif source.named or len(upload.sources) == 1:
            raise BadInput(f"{source.name} is empty: it has a header but no rows.")
        else:
            upload.passed_over.append(source.name)
    upload.sources = kept


def _read_if_a_table(upload: Upload, path: Path, key: str, is_beside_tables: bool) -> list[Source]:
    """Read a file that has no table's name, or pass it over if it is unreadable and may be a mere note."""
    try:
        return upload.read(path, key, None)
    except BadInput:
        if not is_beside_tables and path.suffix.lower() not in ("", ".txt", ".zip", ".dat"):
            raise
    upload.passed_over.append(path.name)
    return []


def _read_folder(upload: Upload, folder: Path, named: str) -> list[Source]:
    """Read a folder that has a table's name. Its files are that table's parts, or else several downloads."""
    files = _files_in(folder)
    if not 0 < len(files) <= MAX_PARTS:
        raise BadInput(f"The folder {folder.name} must hold from 1 to {MAX_PARTS:,} files.")
    parts = []
    for file in files:
        key = key_of(file.name)
        parts += upload.read(file, key if names_refusals(key) else key_of(folder.name), named)
    if named in TABLES and all(has_documented_headers(named, part.headers) for part in parts):
        groups = [[part for part in parts if names_refusals(part.key) == refusing] for refusing in (False, True)]
        return [Source.joined(group, f"{named}, in {len(group):,} parts", is_folder=True) for group in groups if group]
    return _grouped(parts)


def _grouped(sources: list[Source]) -> list[Source]:
    """Downloads of one export become one source. A list of opt-outs may have the same columns as any other."""
    groups: list[list[Source]] = []
    for source in sources:
        for group in groups:
            first = group[0]
            if first.is_like(source) and names_refusals(first.key) == names_refusals(source.key):
                group.append(source)
                break
        else:
            groups.append([source])
    # The one that has a table's name speaks for the others. A browser saves a later download as "orders (1).csv".
    groups = [sorted(group, key=lambda source: (not source.named, _numbers_in(source.name))) for group in groups]
    return [Source.joined(group, f"{group[0].name} and {len(group) - 1:,} more", is_folder=False) for group in groups]


def _numbers_in(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", name)]


def key_of(file_name: str) -> str:
    """A file's name without its extension, numbers and dates: "Users (2).csv" gives "users"."""
    return re.sub(r"(_?(export|\d+))+$", "", plain_name(file_name.split(".")[0]))


def names_refusals(key: str) -> bool:
    """Whether a file's key, such as "unsubscribed", says that it lists people who opted out."""
    return has_words("consent", "refusal", key)


def _table_named(key: str) -> str | None:
    name = OTHER_NAMES.get(key, key)
    return name if name in (*TABLES, ORDERS) else None


def _table_of(path: Path) -> str | None:
    name = _table_named(key_of(path.name))
    is_pictures = path.suffix.lower() in PICTURES or (name == "images" and path.is_dir())
    return None if is_pictures else name


def _files_in(folder: Path) -> list[Path]:
    """The data files under a folder, without the _SUCCESS and .crc files that warehouses write."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("_"))
    return [file for file in files if not is_clutter(str(file.relative_to(folder)))]


def _as_folder(source: Path, scratch: Path) -> Path:
    """The folder that holds an upload's files. A zip is unpacked into `scratch`, and a lone file is copied there."""
    if not source.exists():
        raise BadInput(f"There is no folder or file {source}.")
    inside = [path for path in source.iterdir() if not is_clutter(path.name)] if source.is_dir() else [source]
    if len(inside) == 1 and inside[0].suffix.lower() == ".zip" and not is_workbook(inside[0], limits.UNIVERSE):
        folder = unpack(inside[0], scratch)
        # A zip of the one folder events/ holds that table's parts.
        holds_parts = folder != scratch and _table_of(folder) and not any(map(_table_of, folder.iterdir()))
        return folder.parent if holds_parts else folder
    if source.is_dir():
        return source
    shutil.copyfile(source, scratch / source.name)
    return scratch
