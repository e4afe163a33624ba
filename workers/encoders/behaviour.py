"""Behaviour: events by item, weighted by kind and recency, factorised twice."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from workers.core import progress
from workers.core.matrices import SPARSE_SAMPLE, Array, Sparse, factorise, holders, spaced, tfidf, unit_rows
from workers.core.parallel import THREADS
from workers.core.words import split_words
from workers.encoders.block import Block, Inputs, Tables, bag, input_names, rows_of
from workers.encoders.interactions import weighted_events
from workers.universe.settings import Settings


def encode(tables: Tables, settings: Settings) -> Block | None:
    events = weighted_events(tables, settings).drop_nulls("item_id")
    if events.is_empty():
        return None
    keys, rows = rows_of(events["user_id"])
    net, items = bag(rows, events["item_id"], events["weight"].to_numpy(), len(keys))
    del events, rows
    liked = net.maximum(0).log1p()
    disliked = (-net).maximum(0).log1p()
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
            values = split_words(column)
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
        sample = spaced(weights, SPARSE_SAMPLE // 2)
        model.iterations = 15 if sample is weights else 6
        model.fit(sp.csr_matrix(sample), show_progress=False)
        if sample is weights:
            return unit_rows(model.user_factors)
        # Everyone is folded in by one more step, with the items held still.
        users = np.zeros((weights.shape[0], width), np.float32)
        confidence = sp.csr_matrix(weights * model.alpha)
        model.solver(confidence, users, model.item_factors, model.regularization, num_threads=THREADS)
    return unit_rows(users)
