"""Labels: completed by XGBoost, embedded by word2vec, and factorised."""

import numpy as np
import polars as pl
from gensim.models import KeyedVectors, Word2Vec

from workers.core import progress
from workers.core.errors import BadInput
from workers.core.matrices import Array, Sparse, factorise, holders, product, spaced, tfidf, unit_rows
from workers.core.parallel import THREADS
from workers.core.words import split_words
from workers.encoders.block import Block, Inputs, Tables, bag, input_names
from workers.encoders.completion import CLUES, complete_labels
from workers.encoders.profile import profile_inputs, profile_vectors
from workers.universe.settings import Settings

TRAINING_WORDS = 3_000_000
TRAINING_USERS = 100_000


def encode(tables: Tables, settings: Settings) -> Block | None:
    labels = tables["labels"].collect().with_columns(pl.col("label").str.to_lowercase()).unique()
    # A label that one user has makes them like nobody.
    labels = labels.filter(pl.len().over("label") > 1)
    if labels.is_empty():
        return None
    users = tables["users"].collect() if "users" in tables else labels.select("user_id").clear()
    keys = np.union1d(labels["user_id"], users["user_id"])
    known, names = bag(np.searchsorted(keys, labels["user_id"]), labels["label"], 1, len(keys))

    profiles = np.zeros((len(keys), 0), np.float32)
    if users.width > 1:
        vectors = profile_vectors(profile_inputs(users), CLUES)
        profiles = np.full((len(keys), vectors.shape[1]), np.nan, np.float32)
        profiles[np.searchsorted(keys, users["user_id"])] = vectors
    completed, facts = complete_labels(known, profiles)
    progress.report(0.6)

    summed = product(known + completed, embed_labels(known, names, settings))
    # A guess is shorter than a known label, and stays so: it weighs as its probability.
    meanings = summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), 1)
    weighted = tfidf(known)
    parts = {"word2vec": meanings, "svd": factorise(weighted, 128)}
    return Block(keys, parts, Inputs(weighted, input_names("label", "label", names)), facts=facts)


def embed_labels(known: Sparse, names: pl.Series, settings: Settings) -> Array:
    """A unit vector per label. A user's labels, shuffled, are a sentence."""
    rng = np.random.default_rng(0)
    sample = known[spaced(np.flatnonzero(np.diff(known.indptr)), TRAINING_USERS)]
    sentences = [rng.permutation(row).tolist() for row in np.split(sample.indices, sample.indptr[1:-1])]
    pretrained = _read_word_vectors(settings.word_vectors) if settings.word_vectors else None
    width = pretrained.vector_size if pretrained else settings.label_width
    model = Word2Vec(vector_size=width, sg=1, window=5, min_count=1, sample=1e-2, workers=THREADS)
    model.build_vocab_from_freq(dict(enumerate(holders(known).tolist())))
    if pretrained:
        for label, (name, spelt) in enumerate(zip(names, split_words(names).to_list(), strict=True)):
            if words := [word for word in ([name] if name in pretrained else spelt) if word in pretrained]:
                model.wv.vectors[model.wv.key_to_index[label]] = pretrained.get_mean_vector(words)
    epochs = int(np.clip(TRAINING_WORDS // sample.nnz, 1, 20))
    model.train(sentences, total_examples=len(sentences), epochs=epochs)
    vectors = model.wv.vectors[[model.wv.key_to_index[label] for label in range(len(names))]]
    return unit_rows(vectors - vectors.mean(axis=0))


def _read_word_vectors(path: str) -> KeyedVectors:
    try:
        # Opened here because gensim would also follow a URL.
        with open(path, "rb") as file:
            return KeyedVectors.load_word2vec_format(file.fileno(), binary=path.endswith(".bin"))
    except (OSError, ValueError, EOFError) as error:
        raise BadInput(f"The word vectors cannot be read as a word2vec file ({type(error).__name__}).") from None
