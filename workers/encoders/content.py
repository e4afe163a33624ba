"""Posts: Doc2Vec per post, the user as a mix of KMeans topics, and TF-IDF for short or few texts."""

import tempfile
from pathlib import Path

import faiss
import numpy as np
import polars as pl
from gensim.models import Doc2Vec

from workers import progress
from workers.encoders.block import THREADS, Block, Inputs, Tables, bag, input_names, rows_of
from workers.encoders.silence import reactions
from workers.encoders.words import split_words
from workers.matrices import Array, Sparse, factorise, row_means, standardise, tally, tfidf, unit_rows
from workers.settings import Settings

# gensim drops whatever a document has past this many words.
MAX_WORDS = 10_000
TRAINING_WORDS = 4_000_000


def encode(tables: Tables, settings: Settings) -> Block | None:
    posts = tables["posts"].collect().with_row_index("post")
    pieces = _as_words(posts)
    if pieces.is_empty():
        return None
    # A reaction to a long post is one to each of its pieces.
    reacted = reactions(tables, posts, settings.event_weights).join(
        pieces.select("post").with_row_index("piece"), on="post"
    )
    keys, rows = rows_of(pl.concat([pieces["user_id"], reacted["user_id"]]))
    shape = (len(keys), pieces.height)
    wrote = tally(rows[: pieces.height], np.arange(pieces.height), 1, shape)
    liked, passed = (
        tally(rows[pieces.height :][chosen], reacted["piece"].to_numpy()[chosen], 1, shape)
        for chosen in (reacted["interested"].to_numpy(), ~reacted["interested"].to_numpy())
    )
    counts, names = _word_counts(pieces["words"])
    inputs = Inputs(tfidf(_damped(wrote @ counts)), names)
    parts = {"svd": factorise(inputs.matrix, 128)}
    progress.report(0.2)
    vectors = _doc2vec(pieces["words"], settings.text_width)
    progress.report(0.9)
    parts["doc2vec"] = unit_rows(row_means(wrote) @ vectors)
    parts["topics"] = unit_rows(row_means(wrote) @ _nearest_topics(vectors, settings.clusters))
    if not reacted.is_empty():
        meanings = standardise(factorise(tfidf(_damped(counts)), 64))
        parts["interest"] = unit_rows((row_means(liked) - row_means(passed)) @ meanings)
    return Block(keys, parts, inputs)


def _as_words(posts: pl.DataFrame) -> pl.DataFrame:
    """A row per post, or per piece of a long one, with only the words that two users share."""
    texts = pl.Series([" ".join(split_words(text, with_characters=True)) for text in posts["text"]], dtype=pl.String)
    words = posts.select("user_id", "post", words=texts.str.split(" ")).explode("words")
    words = words.filter(pl.col("words") != "").filter(pl.col("user_id").n_unique().over("words") > 1)
    part = pl.int_range(pl.len()).over("post") // MAX_WORDS
    return words.group_by("user_id", "post", part.alias("part"), maintain_order=True).agg("words")


def _word_counts(words: pl.Series) -> tuple[Sparse, pl.DataFrame]:
    counts, values = bag(np.repeat(np.arange(len(words)), words.list.len().to_numpy()), words.explode(), 1, len(words))
    kind = pl.when(pl.col("value").str.len_chars() > 1).then("kind").otherwise(pl.lit("character"))
    return counts, input_names("word", "word", values).with_columns(kind.alias("kind"))


def _damped(counts: Sparse) -> Sparse:
    damped = counts.copy()
    damped.data = 1 + np.log(damped.data)
    return damped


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
