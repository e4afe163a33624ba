"""Find the words of sensitive_words.toml in text, by Aho-Corasick, so that a longer list is no slower."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path

import polars as pl

SOURCE = Path(__file__).with_suffix(".toml").read_text("utf-8")
WORDS_DIGEST = hashlib.sha256(SOURCE.encode()).hexdigest()
# Unicode does not take these apart into a letter and an accent.
LETTERS = {"ß": "ss", "ø": "o", "æ": "ae", "œ": "oe", "ł": "l"}


def words_in_names(names: pl.Series) -> pl.Series:
    """For each name, the word that looks sensitive, or null."""
    text = _padded(names)
    # Words in the file's section "alone" count only as a whole name.
    alone = pl.when(text.is_in(_patterns("alone"))).then(text.str.strip_chars())
    return pl.select(pl.coalesce(_first_word(text, _patterns("anywhere") + _patterns("names")), alone)).to_series()


def words_in_titles(titles: pl.Series) -> pl.Series:
    """For each title, the word that looks sensitive, or null. It uses only the words that count anywhere."""
    return _first_word(_padded(titles), _patterns("anywhere"))


def _first_word(text: pl.Series, patterns: list[str]) -> pl.Series:
    """For each padded text, the first word that matches a pattern outside the ordinary phrases, or null."""
    # Few texts have any, so only those are looked at closely.
    rows = text.str.contains_any(patterns).arg_true()
    words = pl.repeat(None, len(text), dtype=pl.String, eager=True)
    if rows.is_empty():
        return words
    # Remove the ordinary phrases, longest first. A match uses up the space on each side of it, so spaces are doubled
    # meanwhile: otherwise the second of two neighbouring phrases would be missed.
    ordinary = sorted((phrase.replace(" ", "  ")[1:-1] for phrase in _patterns("ordinary")), key=len, reverse=True)
    rest = text.gather(rows).str.replace_all(" ", "  ", literal=True).str.replace_many(ordinary, [" "], leftmost=True)
    rest = rest.str.replace_all(" +", " ")
    pattern = pl.col("text").str.extract_many(patterns).list.first()
    # Turn the match into a regex that also takes the rest of its word, so that "insulin" finds "insulinpen".
    whole_word = pattern.str.replace(r"^\S", r"\S*${0}").str.replace(r"\S$", r"${0}\S*")
    found = rest.to_frame("text").select(pl.col("text").str.extract(whole_word, 0).str.strip_chars())
    return words.scatter(rows, found.to_series())


def _padded(text: pl.Series) -> pl.Series:
    """In lower case and without accents, with a space on each side of every word."""
    lower = pl.col("text").cast(pl.String).str.to_lowercase()
    plain = lower.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.replace_many(LETTERS)
    spaced = (" " + plain + " ").str.replace_all(r"[^\p{L}\p{N}]{2,}|[^\p{L}\p{N} ]", " ")
    return text.to_frame("text").lazy().select(spaced).collect(engine="streaming").to_series()


@cache
def _patterns(section: str) -> list[str]:
    """A section's entries, padded as `_padded` does, but with no space on a side that has a star."""
    lists = tomllib.loads(SOURCE)[section].values()
    entries = [entry.strip() for words in lists for entry in words.split(",")]
    patterns = []
    for entry, padded in zip(entries, _padded(pl.Series(entries)), strict=True):
        pattern = padded.lstrip() if entry.startswith("*") else padded
        patterns.append(pattern.rstrip() if entry.endswith("*") else pattern)
    return patterns
