"""Ids, text and yes-or-no cells."""

import polars as pl

from workers.core.errors import BadInput

YES = ["1", "1.0", "true", "t", "yes", "y", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "sim", "是"]
YES += ["kyllä", "tak", "evet", "да"]
NO = ["0", "0.0", "false", "f", "no", "n", "nein", "falsch", "non", "faux", "não", "否"]
NO += ["nee", "nej", "nei", "ei", "nie", "hayır", "нет"]
ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"


class Ambiguous(BadInput):
    """A column that reads two ways. `option` names the one that settles it: "dates" or "decimal"."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


def as_text(column: pl.Series) -> pl.Series:
    """A column as text, with 12.0 written as 12. Nested and binary values become null."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(column.name, [None] * len(column), pl.String)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def map_values(values: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """Each value's counterpart in `new`, or null. polars' own `replace` slows with the length of `old` on every row."""
    pairs = pl.DataFrame({"old": old, "new": new})
    return values.to_frame("old").join(pairs, on="old", how="left", maintain_order="left")["new"].alias(values.name)


def without_spreadsheet_guard(column: pl.Series) -> pl.Series:
    """Text without the '007 or ="007" that keeps a spreadsheet from reading it as a number."""
    text = as_text(column)
    if not (text.str.starts_with("'") | text.str.starts_with("=") | (text == "")).any():
        return text
    return text.str.strip_prefix("'").str.replace(r'^="(.*)"$', "$1").replace("", None)


def first_text(rows: pl.DataFrame, headers: list[str]) -> pl.Series:
    """For each row, the first of these columns that it fills."""
    blanks = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    return pl.select(pl.coalesce(*(without_spreadsheet_guard(rows[header]) for header in headers), blanks)).to_series()


def parse_ids(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        return column.cast(pl.String)
    ids = without_spreadsheet_guard(column)
    # A data frame with a gap in a column of integers writes them all as 12.0.
    nearly_all = 0.9 * ids.count()
    if ids.str.ends_with("0").sum() > nearly_all and ids.str.contains(r"^\d+\.0+$").sum() > nearly_all:
        return ids.str.replace(r"^(\d+)\.0+$", "$1")
    return ids


def refuse_rounded(ids: pl.Series) -> None:
    rounded = ids.filter(ids.str.contains(ROUNDED))
    if not rounded.is_empty():
        raise BadInput(
            f"A spreadsheet has rounded the ids in “{ids.name}” to scientific notation ({rounded[0]}), "
            "and their digits are lost. Export the file again, with that column as text."
        )


def parse_flags(column: pl.Series) -> pl.Series:
    answers = {**dict.fromkeys(YES, True), **dict.fromkeys(NO, False)}
    return as_text(column).str.to_lowercase().replace_strict(answers, default=None, return_dtype=pl.Boolean)
