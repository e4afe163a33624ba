"""Profiles: numbers by quantile, categories one-hot, dates as ages. Missing is a value of its own."""

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core.matrices import Array, Sparse, factors, product, spaced
from workers.encoders.block import Block, Inputs, Tables, bag, input_names
from workers.universe.settings import Settings

BANDS = 6
MAX_CATEGORIES = 1000
MIN_HOLDERS = 5
MAX_WIDTH = 256
# A number's spread, beside the 0.7 or so of an even category's one-hot.
LEVEL_SPREAD = 0.5


def encode(tables: Tables, settings: Settings) -> Block | None:
    users = tables["users"].collect()
    if users.width == 1:
        return None
    inputs = profile_inputs(users)
    vectors = profile_vectors(inputs)
    # One lopsided column, such as a country that nearly all share, must not count as much as all behaviour.
    weight = min(1.0, float(spaced(vectors, 100_000).var(axis=0).sum()))
    return Block(users["user_id"].to_numpy(), {"traits": vectors}, inputs, weight=weight)


def profile_inputs(users: pl.DataFrame) -> Inputs:
    pieces = []
    for column in users.drop("user_id"):
        pieces += [_categories(column)] if column.dtype == pl.String else _quantiles(column)
    return Inputs(sp.hstack([p.matrix for p in pieces], format="csr"), pl.concat([p.names for p in pieces]))


def profile_vectors(inputs: Inputs, width: int = MAX_WIDTH) -> Array:
    # A band repeats its number's level more coarsely; it is there for reports and linear models.
    matrix = inputs.matrix[:, (inputs.names["kind"] != "band").to_numpy()]
    if matrix.shape[1] <= width:
        return matrix.toarray()
    return product(matrix, factors(spaced(matrix, 100_000), width)[0])


def _categories(column: pl.Series) -> Inputs:
    counts = column.drop_nulls().alias("value").value_counts().sort("count", "value", descending=True)
    common = counts.filter(pl.col("count") >= MIN_HOLDERS)["value"].head(MAX_CATEGORIES)
    merged = column.set(~column.is_in(common.implode()).fill_null(True), "(other)").fill_null("(missing)")
    matrix, values = bag(np.arange(len(column)), merged, 1, len(column))
    return Inputs(matrix, input_names("category", column.name, values))


def _quantiles(column: pl.Series) -> list[Inputs]:
    # A date's rank is its age's rank reversed, on whatever day the build runs.
    rank = column.rank().to_numpy() / (column.count() + 1)
    known = ~np.isnan(rank)
    level = np.nan_to_num(rank - 0.5) * LEVEL_SPREAD / max(float(rank[known].std()), 1e-3)
    band = (rank[known] * BANDS).astype(int)
    if column.n_unique() <= BANDS:
        band = column.drop_nulls().rank("dense").to_numpy()
    ranges = pl.DataFrame({"band": band, "value": column.drop_nulls()}).group_by("band")
    ranges_named = ranges.agg(low=pl.min("value"), high=pl.max("value")).sort("band")
    matrix, _ = bag(np.flatnonzero(known), pl.Series(band), 1, len(column))
    spans = [" to ".join(dict.fromkeys(map(_spelt, row[1:]))) for row in ranges_named.rows()]
    pieces = [
        Inputs(_column(level), input_names("level", column.name, pl.Series([""]))),
        Inputs(matrix, input_names("band", column.name, pl.Series(spans))),
    ]
    if not known.all():
        pieces.append(Inputs(_column(~known), input_names("category", column.name, pl.Series(["(missing)"]))))
    return pieces


def _column(values: Array) -> Sparse:
    return sp.csr_array(values.astype(np.float32)[:, None])


def _spelt(value: object) -> str:
    return f"{round(value, 3):,.12g}" if isinstance(value, float) else f"{value:%Y-%m-%d}"
