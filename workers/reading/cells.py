"""The one reader for seeds and tables: any file to its cells, told by content rather than by name."""

import csv
import gzip
import io
import re
import tempfile
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import chardet
import fastexcel
import polars as pl

from workers.errors import BadInput
from workers.reading.archive import check_ratio, is_workbook, unpack
from workers.reading.limits import MAX_CELL_CHARACTERS, MB, Limits

ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "mac-roman", "gb18030", "big5", "cp932", "cp949"),
]
SEPARATORS = ",;\t|"
# Room above the row limit for titles, the header and a footer.
MARGIN_ROWS = 50
PADDING = " \t\r\n\u00a0\u202f\u3000\u200b\u200e\u200f\ufeff"
MISSING = ["", "NULL", "null", "N/A", "n/a", "#N/A", "NaN", "nan", "\\N", "<NA>", "```", "```csv"]

csv.field_size_limit(MAX_CELL_CHARACTERS)


@dataclass(frozen=True)
class Sheet:
    """A file's cells. Only Parquet comes `named`; elsewhere the header is still among the rows."""

    name: str
    cells: pl.DataFrame
    named: bool = False
    separator: str = ""


def read_sheets(path: Path, limits: Limits) -> list[Sheet]:
    """Every sheet that holds anything: one, unless the file is a workbook or a zip."""
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    limits.check_bytes(path.name, path.stat().st_size)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        sheets = [_read_parquet(path, limits)]
    elif magic == b"PK\x03\x04" and not is_workbook(path, limits):
        sheets = _read_zip(path, limits)
    elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        sheets = _read_workbook(path, limits)
    else:
        raw = _gunzip(path, limits) if magic[:2] == b"\x1f\x8b" else path.read_bytes()
        sheets = [_read_text(path.name, raw, limits)]
    filled = [sheet for sheet in sheets if any(column.count() for column in sheet.cells)]
    if not filled:
        raise BadInput(f"{path.name} is empty: it has no rows.")
    return filled


def tidy(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars(PADDING)
    return cells.with_columns(pl.when(~text.is_in(MISSING)).then(text).name.keep())


def _read_parquet(path: Path, limits: Limits) -> Sheet:
    try:
        scan = _flattened(pl.scan_parquet(path, glob=False))
        limits.check_shape(path.name, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        cells = scan.with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)).collect()
    except (pl.exceptions.PolarsError, OSError):
        raise BadInput(f"{path.name} is a damaged Parquet file. Export it again.") from None
    return Sheet(path.name, tidy(cells), named=True)


def _flattened(scan: pl.LazyFrame) -> pl.LazyFrame:
    """Each field of a struct, at any depth, as a column named "parent.child"."""
    while structs := [name for name, dtype in scan.collect_schema().items() if dtype == pl.Struct]:
        scan = scan.unnest(structs, separator=".")
    return scan


def _read_workbook(path: Path, limits: Limits) -> list[Sheet]:
    sheets = []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            limits.check_shape(path.name, sheet.height - MARGIN_ROWS, sheet.width)
            if sheet.visible == "visible" and sheet.width:
                sheets.append(Sheet(f"{path.name}, sheet {name}", tidy(pl.DataFrame(sheet))))
    except fastexcel.FastExcelError:
        raise BadInput(f"{path.name} cannot be read as a workbook. Is it damaged, or locked?") from None
    return sheets


def _read_zip(path: Path, limits: Limits) -> list[Sheet]:
    with tempfile.TemporaryDirectory() as scratch:
        files = sorted(file for file in unpack(path, Path(scratch), limits).rglob("*") if file.is_file())
        for file in files:
            with file.open("rb") as opened:
                magic = opened.read(4)
            if magic[:2] == b"\x1f\x8b" or (magic == b"PK\x03\x04" and not is_workbook(file, limits)):
                raise BadInput(f"{path.name} holds another archive, {file.name}. Unpack that one first.")
        return [sheet for file in files for sheet in read_sheets(file, limits)]


def _gunzip(path: Path, limits: Limits) -> bytes:
    raw = io.BytesIO()
    try:
        with gzip.open(path) as file:
            while chunk := file.read(16 * MB):
                raw.write(chunk)
                check_ratio(path, raw.tell())
                limits.check_bytes(path.name, raw.tell())
    except (OSError, EOFError, zlib.error):
        raise BadInput(f"{path.name} is a damaged gzip file. Save it again.") from None
    return raw.getvalue()


def _read_text(name: str, raw: bytes, limits: Limits) -> Sheet:
    found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS, no_match_encoding=None)
    if not found["encoding"]:
        raise BadInput(f"{name} is not a table ({found['mime_type']}). Save it as CSV, Excel or Parquet.")
    lines = io.TextIOWrapper(io.BytesIO(raw), found["encoding"], errors="replace", newline="")
    separator = _separator(list(islice(lines, 500)))
    lines.seek(0)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    chunks, count = [pl.DataFrame()], 0
    try:
        while chunk := list(islice(rows, 50_000)):
            count += len(chunk)
            limits.check_shape(name, count - MARGIN_ROWS, max(map(len, chunk)))
            columns = enumerate(zip_longest(*chunk))
            chunks.append(tidy(pl.DataFrame([pl.Series(str(i), cells, pl.String) for i, cells in columns])))
    except csv.Error as error:
        raise BadInput(
            f"{name} cannot be read at line {rows.line_num} ({error}). Look for a stray quote mark up to there."
        ) from None
    return Sheet(name, pl.concat(chunks, how="diagonal"), separator=separator)


def _separator(lines: list[str]) -> str:
    """The separator that splits the largest share of rows into the same number of cells."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]

    def evenness(separator: str) -> tuple[float, int]:
        widths: Counter[int] = Counter()
        try:
            widths.update(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row)
        except csv.Error:
            return 0, 0
        return max(((count / widths.total(), width) for width, count in widths.items() if width > 1), default=(0, 0))

    return max(SEPARATORS, key=evenness)
