"""Numbers as people spell them: 1,234.5 and 1.234,5, with currency signs, percents and brackets."""

import polars as pl

from workers.reading.values import Ambiguous

CURRENCY = r"[\p{Sc}%]|\b(USD|EUR|GBP|CNY|RMB|JPY|CAD|AUD|CHF|INR)\b"
GROUPING = r"[\s'’]"
# Each pattern can be read with that decimal mark; "1,234" fits both.
FITS = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}


def parse_numbers(column: pl.Series, decimal: str = "") -> pl.Series:
    """Floats, null where a cell is no number. `decimal` settles a column that could be read both ways."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return _finite(column.cast(pl.Float64))
    if column.dtype == pl.Duration:
        return column.dt.total_milliseconds() / 1000
    if column.dtype != pl.String:
        return pl.Series(column.name, [None] * len(column), pl.Float64)
    if not _is_plain(column, decimal):
        column = (
            column.str.normalize("NFKC")
            .str.replace_all(CURRENCY, "")
            .str.replace_all(GROUPING, "")
            .str.replace_all("[−–]", "-")
            .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-${1}${2}")
        )
        mark = _decimal_mark(column, decimal)
        column = column.set(~column.str.contains(FITS[mark]).fill_null(True), None)
        column = column.str.replace_all("," if mark == "." else r"\.", "").str.replace(",", ".")
    return _finite(column.cast(pl.Float64, strict=False))


def _is_plain(column: pl.Series, decimal: str) -> bool:
    """Whether polars can read the cells as they are: digits, with at most a point that is surely a decimal one."""
    if not column.str.contains(r"^-?[0-9]+(\.[0-9]+)?$").all():
        return False
    if decimal == ".":
        return True
    pointed = column.filter(column.str.contains(".", literal=True))
    if pointed.is_empty():
        return True
    # One cell that cannot be in thousands settles it, and the first few nearly always have one.
    return any(not cells.str.contains(FITS[","]).all() for cells in (pointed.head(100), pointed))


def _finite(numbers: pl.Series) -> pl.Series:
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _decimal_mark(column: pl.Series, hint: str) -> str:
    """The decimal mark that fits more of the cells. `hint` settles a tie, which is otherwise Ambiguous."""
    marked = column.filter(column.str.contains(r"\d") & column.str.contains("[.,]"))
    point = marked.str.contains(FITS["."])
    comma = marked.str.contains(FITS[","])
    if point.sum() != comma.sum():
        return "." if point.sum() > comma.sum() else ","
    either = marked.filter(point & comma)
    if hint or either.is_empty():
        return hint or "."
    raise Ambiguous(
        f"In the column “{column.name}”, {either[0]} could have a decimal mark or a thousands mark. "
        "Say which the file uses (--decimal point or comma).",
        option="decimal",
    )
