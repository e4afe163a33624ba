"""Behaviour: events by item, weighted by kind and recency, factorised twice."""

import polars as pl
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from workers import progress
from workers.encoders.block import THREADS, Block, Inputs, Tables, bag, input_names, rows_of
from workers.encoders.interactions import weighted_events
from workers.encoders.words import split_words
from workers.matrices import Array, Sparse, factorise, holders, tfidf, unit_rows
from workers.settings import Settings


def encode(tables: Tables, settings: Settings) -> Block | None:
    events = weighted_events(tables, settings)
    if events.is_empty():
        return None
    keys, rows = rows_of(events["user_id"])
    net, items = bag(rows, events["item_id"], events["weight"].to_numpy(), len(keys))
    liked, disliked = net.maximum(0).log1p(), (-net).maximum(0).log1p()
    parts = {}
    catalogue = items.to_frame()
    if "items" in tables:
        catalogue = catalogue.join(tables["items"].collect(), on="item_id", how="left", maintain_order="left")
    if (attributes := _attributes(catalogue)) is not None and liked.nnz:
        parts["attributes"] = factorise(tfidf((liked @ attributes).log1p()), settings.behaviour_width)

    titles = catalogue.select(pl.coalesce(pl.col("^title$"), "item_id")).to_series()
    names = pl.concat([input_names("item", items, titles), input_names("disliked", items, titles)])
    signed = sp.hstack([liked, disliked], format="csr")
    shared = holders(signed) > 1
    if not shared.any():
        return Block(keys, parts)
    inputs = Inputs(tfidf(signed[:, shared]), names.filter(shared))
    parts["svd"] = factorise(inputs.matrix, settings.behaviour_width)
    progress.report(0.4)
    parts["als"] = _als(signed[:, shared], settings.behaviour_width)
    return Block(keys, parts, inputs)


def _attributes(catalogue: pl.DataFrame) -> Sparse | None:
    """Items by their categories, title words and price bands, so that similar items count as alike."""
    pairs = []
    for column in catalogue.drop("item_id"):
        if column.name == "title":
            values = pl.Series([split_words(title or "") for title in column], dtype=pl.List(pl.String))
        elif column.dtype == pl.String:
            values = column
        else:
            values = (column.rank() * 5 // (column.count() + 1)).cast(pl.String)
        frame = values.to_frame("value").with_row_index("item")
        frame = frame.explode("value") if column.name == "title" else frame
        pairs.append(frame.drop_nulls().with_columns(value=column.name + "=" + pl.col("value")))
    shared = pl.concat(pairs).unique().filter(pl.len().over("value") > 1) if pairs else pl.DataFrame()
    return None if shared.is_empty() else bag(shared["item"].to_numpy(), shared["value"], 1, catalogue.height)[0]


def _als(weights: Sparse, width: int) -> Array:
    """Implicit-feedback ALS (Hu, Koren and Volinsky 2008)."""
    with threadpool_limits(1, "blas"):
        width = max(1, min(width, min(weights.shape) // 4))
        model = AlternatingLeastSquares(width, regularization=10, alpha=5, num_threads=THREADS, random_state=0)
        model.fit(sp.csr_matrix(weights), show_progress=False)
    return unit_rows(model.user_factors)
