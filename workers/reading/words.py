"""Match headers and values against the patterns in words.toml."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path

from workers.reading.layout import plain_name

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@lru_cache(maxsize=10_000)
def spelt(name: str) -> str:
    """A name in the spelling of words.toml: as `plain_name` gives it, and without the accents of Latin letters."""
    decomposed = unicodedata.normalize("NFD", name)
    return plain_name(unicodedata.normalize("NFC", re.sub(r"(?<=[a-zA-Z])[\u0300-\u036f]+", "", decomposed)))


def header_rank(role: str, header: str) -> int | None:
    """How surely a header names a role, from 0 for the surest. None if it does not."""
    patterns = WORDS["headers"].get(role, ())
    return next((rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, spelt(header))), None)


def names_any_role(header: str) -> bool:
    return any(header_rank(role, header) is not None for role in WORDS["headers"])


def unqualified(header: str) -> str:
    """A header without its closing brackets: "Total (inc tax)" gives "Total"."""
    return re.sub(r"\s*\(.*\)$", "", header)


def is_understood(header: str) -> bool:
    """Whether a header names a role, or a known kind of descriptive column."""
    return names_any_role(unqualified(header)) or has_words("patterns", "descriptive", header)


def has_words(section: str, name: str, text: str) -> bool:
    """Whether the pattern `name` in a section of words.toml matches any part of the text."""
    return bool(re.search(WORDS[section][name], spelt(text)))


def is_word(section: str, name: str, text: str) -> bool:
    """Whether the pattern `name` in a section of words.toml matches the whole text."""
    return bool(re.fullmatch(WORDS[section][name], spelt(text)))


def value_key(value: str) -> str:
    """The spelling in which an answer about a value is saved. A sign, such as that of a currency, stays itself."""
    lower = value.lower().removesuffix(".0")
    has_currency_sign = any(unicodedata.category(character) == "Sc" for character in lower)
    return lower if has_currency_sign else spelt(lower) or lower


def spaced(value: str) -> str:
    """A saved spelling as a person reads it."""
    return value.replace("_", " ")
