"""Members as a file, in chunks, so that a download starts at once."""

from collections.abc import Iterator

import polars as pl

CHUNK = 50_000


def render_csv(members: pl.DataFrame) -> Iterator[bytes]:
    # A header may come from someone's file too.
    members = members.rename(lambda name: f"'{name}" if name.startswith(tuple("=+-@")) else name)
    for start in range(0, max(1, members.height), CHUNK):
        chunk = members.slice(start, CHUNK).with_columns(_never_a_formula(pl.col(pl.String)))
        yield chunk.write_csv(include_header=not start, float_precision=6).encode()


def _never_a_formula(text: pl.Expr) -> pl.Expr:
    """An apostrophe makes a spreadsheet show the cell as text. A signed number can do no harm."""
    risky = text.str.contains(r"^[=+\-@\t\r]") & ~text.str.contains(r"^[+-]\d+$")
    return pl.when(risky).then("'" + text).otherwise(text).name.keep()
