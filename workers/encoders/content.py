"""Posts: Doc2Vec per post, the user as a mix of KMeans topics, and TF-IDF for short or few texts."""

import tempfile
from pathlib import Path

import faiss
import numpy as np
import polars as pl
from gensim.models import Doc2Vec

from workers import progress
from workers.encoders.block import THREADS, Block, Inputs, Tables, bag, input_names, rows_of
from workers.encoders.words import split_words
from workers.matrices import Array, factorise, row_means, tally, tfidf, unit_rows
from workers.settings import Settings

# gensim drops whatever a document has past this many words.
MAX_WORDS = 10_000
TRAINING_WORDS = 4_000_000


def encode(tables: Tables, settings: Settings) -> Block | None:
    posts = _as_words(tables["posts"].select("user_id", "text").collect())
    if posts.is_empty():
        return None
    keys, rows = rows_of(posts["user_id"])
    inputs = _word_inputs(posts["words"], rows, len(keys))
    progress.report(0.2)
    parts = {"svd": factorise(inputs.matrix, 128)}
    vectors = _doc2vec(posts["words"], settings.text_width)
    progress.report(0.9)
    mean_by_author = row_means(tally(rows, np.arange(len(rows)), 1, (len(keys), len(rows))))
    parts["doc2vec"] = unit_rows(mean_by_author @ vectors)
    parts["topics"] = unit_rows(mean_by_author @ _nearest_topics(vectors, settings.clusters))
    return Block(keys, parts, inputs)


def _as_words(posts: pl.DataFrame) -> pl.DataFrame:
    """A row per post, or per piece of a long one, with only the words that two users share."""
    texts = pl.Series([" ".join(split_words(text)) for text in posts["text"]], dtype=pl.String)
    words = posts.select("user_id", words=texts.str.split(" ")).with_row_index("post").explode("words")
    words = words.filter(pl.col("words") != "").filter(pl.col("user_id").n_unique().over("words") > 1)
    piece = pl.int_range(pl.len()).over("post") // MAX_WORDS
    return words.group_by("user_id", "post", piece.alias("piece"), maintain_order=True).agg("words")


def _word_inputs(words: pl.Series, rows: Array, height: int) -> Inputs:
    counts, names = bag(np.repeat(rows, words.list.len().to_numpy()), words.explode(), 1, height)
    counts.data = 1 + np.log(counts.data)
    return Inputs(tfidf(counts), input_names("word", "word", names))


def _doc2vec(words: pl.Series, width: int) -> Array:
    epochs = int(np.clip(TRAINING_WORDS // int(words.list.len().sum()), 3, 80))
    # gensim skips words that are frequent, and in a small vocabulary all of them are.
    frequent = max(1e-3, 5 / words.explode().n_unique())
    with tempfile.TemporaryDirectory() as scratch:
        # No line is blank: one would shift every later post's vector.
        corpus = Path(scratch, "posts.txt")
        words.list.join(" ").to_frame().write_csv(corpus, include_header=False, quote_style="never")
        model = Doc2Vec(
            corpus_file=str(corpus),
            dm=0,
            vector_size=width,
            min_count=1,
            sample=min(frequent, 0.5),
            alpha=0.05,
            epochs=epochs,
            workers=THREADS if len(words) >= 1000 else 1,
        )
    vectors = model.dv.vectors[: len(words)]
    return unit_rows(vectors - vectors.mean(axis=0))


def _nearest_topics(vectors: Array, clusters: int) -> Array:
    """Each post as the centre of its cluster."""
    clusters = max(1, min(clusters, len(vectors) // 5))
    kmeans = faiss.Kmeans(vectors.shape[1], clusters, niter=15, spherical=True, min_points_per_centroid=1, seed=0)
    kmeans.train(vectors)
    return np.asarray(kmeans.centroids)[kmeans.assign(vectors)[1]]
