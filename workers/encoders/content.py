"""Posts: Doc2Vec per post, the user as a mix of KMeans topics, and TF-IDF for short or few texts."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
import polars as pl
import scipy.sparse as sp
from gensim.models import Doc2Vec

from workers.core import progress
from workers.core.matrices import Array, Sparse, factorise, product, row_means, standardise, tally, tfidf, unit_rows
from workers.core.parallel import THREADS
from workers.encoders.block import Block, Inputs, Tables, input_names, rows_of
from workers.encoders.silence import reactions
from workers.universe.settings import Settings

# gensim drops whatever a document has past this many words.
MAX_WORDS = 10_000
TRAINING_WORDS = 4_000_000
MIN_EPOCHS = 3


@dataclass
class Pieces:
    """Posts, long ones in several pieces, with only the words that two users share."""

    post: Array
    # Piece `i` is `words[starts[i] : starts[i + 1]]`, as places in `vocabulary`.
    starts: Array
    words: Array
    vocabulary: pl.Series


def encode(tables: Tables, settings: Settings) -> Block | None:
    pieces = _pieces(tables["posts"])
    if not (count := len(pieces.post)):
        return None
    posts = tables["posts"].drop("words").collect().with_row_index("post")
    # A reaction to a long post is one to each of its pieces.
    reacted = reactions(tables, posts, settings.event_weights).join(
        pl.DataFrame({"post": pieces.post}).with_row_index("piece"), on="post"
    )
    keys, rows = rows_of(pl.concat([posts["user_id"].gather(pieces.post), reacted["user_id"]]))
    wrote = tally(rows[:count], np.arange(count), 1, (len(keys), count))
    liked, passed = (
        tally(rows[count:][chosen], reacted["piece"].to_numpy()[chosen], 1, wrote.shape)
        for chosen in (reacted["interested"].to_numpy(), ~reacted["interested"].to_numpy())
    )
    ones = np.ones(len(pieces.words), np.float32)
    counts = sp.csr_array((ones, pieces.words, pieces.starts), (count, len(pieces.vocabulary)), copy=True)
    counts.sum_duplicates()
    kind = pl.when(pl.col("value").str.len_chars() > 1).then("kind").otherwise(pl.lit("character"))
    names = input_names("word", "word", pieces.vocabulary).with_columns(kind.alias("kind"))
    inputs = Inputs(tfidf(_damped(wrote @ counts)), names)
    parts = {"svd": factorise(inputs.matrix, 128)}
    progress.report(0.2)
    vectors = _post_vectors(pieces, counts, settings.text_width)
    progress.report(0.9)
    parts["doc2vec"] = unit_rows(product(wrote, vectors))
    topics, centres = _topics(vectors, settings.clusters)
    parts["topics"] = unit_rows(product(wrote @ topics, centres))
    if not reacted.is_empty():
        meanings = standardise(factorise(tfidf(_damped(counts)), 64))
        parts["interest"] = unit_rows(product(row_means(liked) - row_means(passed), meanings))
    return Block(keys, parts, inputs)


def _pieces(posts: pl.LazyFrame) -> Pieces:
    written = posts.select("user_id", "words").with_row_index("post").explode("words").drop_nulls()
    writers = written.group_by("words").agg(first=pl.min("user_id"), last=pl.max("user_id"))
    vocabulary = writers.filter(pl.col("first") != pl.col("last")).select("words").sort("words").collect()
    numbered = written.join(vocabulary.lazy().with_row_index("word"), on="words", maintain_order="left")
    post, words = (column.to_numpy() for column in numbered.select("post", "word").collect())
    lengths = np.bincount(post)
    starts = np.cumsum(lengths) - lengths
    later = [
        np.arange(MAX_WORDS, lengths[long], MAX_WORDS) + starts[long] for long in np.flatnonzero(lengths > MAX_WORDS)
    ]
    starts = np.sort(np.concatenate([starts[lengths > 0], *later]))
    return Pieces(post[starts], np.append(starts, len(post)), words.astype(np.int32), vocabulary["words"])


def _damped(counts: Sparse) -> Sparse:
    return sp.csr_array((1 + np.log(counts.data), counts.indices, counts.indptr), counts.shape)


def _post_vectors(pieces: Pieces, counts: Sparse, width: int) -> Array:
    """Past the budget, Doc2Vec learns a sample. A word is then the mean of its posts, and a post that of its words."""
    step = 1 + len(pieces.words) * MIN_EPOCHS // TRAINING_WORDS
    sample = np.arange(0, len(pieces.post), step)
    learnt = _doc2vec([pieces.words[pieces.starts[piece] : pieces.starts[piece + 1]] for piece in sample], width)
    if step == 1:
        return learnt
    weights = tfidf(_damped(counts))
    holding = weights[sample].T.tocsr()
    # Shrunk, since a word that the sample has once would pass for all of that post.
    meanings = product(holding, learnt) / (holding.sum(axis=1)[:, None] + 1)
    vectors = product(weights, meanings)
    vectors -= vectors[sample].mean(axis=0)
    return unit_rows(vectors)


def _doc2vec(documents: list[Array], width: int) -> Array:
    words = np.concatenate(documents)
    # gensim skips words that are frequent, and in a small vocabulary all of them are.
    frequent = max(1e-3, 5 / len(np.unique(words)))
    with tempfile.TemporaryDirectory() as scratch:
        # No line is blank: one would shift every later post's vector.
        corpus = Path(scratch, "posts.txt")
        corpus.write_text("".join(" ".join(map(str, document.tolist())) + "\n" for document in documents))
        model = Doc2Vec(
            corpus_file=str(corpus),
            dm=0,
            vector_size=width,
            min_count=1,
            sample=min(frequent, 0.5),
            alpha=0.05,
            epochs=int(np.clip(TRAINING_WORDS // len(words), MIN_EPOCHS, 80)),
            workers=THREADS if len(documents) >= 1000 else 1,
        )
    vectors = model.dv.vectors[: len(documents)]
    return unit_rows(vectors - vectors.mean(axis=0))


def _topics(vectors: Array, clusters: int) -> tuple[Sparse, Array]:
    """Which cluster each post is in, and the clusters' centres."""
    clusters = max(1, min(clusters, len(vectors) // 5))
    kmeans = faiss.Kmeans(vectors.shape[1], clusters, niter=15, spherical=True, min_points_per_centroid=1, seed=0)
    kmeans.train(vectors)
    nearest = kmeans.assign(vectors)[1]
    return tally(np.arange(len(vectors)), nearest, 1, (len(vectors), clusters)), np.asarray(kmeans.centroids)
