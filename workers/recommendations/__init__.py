"""Recommendations from the whole catalogue: recall, pre-rank, rank and re-rank."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceSpec:
    title: str
    # A module in sources/. It has `fit(out, interactions)`, and `Model(folder, interactions).ask(user)`.
    module: str


SOURCES = {
    "items": SourceSpec("Goes with their past choices", "items"),
    "regression": SourceSpec("Fits their whole history", "items"),
    "live": SourceSpec("Follows from their last visit", "items"),
    "walks": SourceSpec("Often chosen around the same time", "walks"),
    "attributes": SourceSpec("Similar name or details", "attributes"),
    "long_term": SourceSpec("Suits their long-term taste", "sdm"),
    "short_term": SourceSpec("Suits their recent interest", "sdm"),
    "lookalikes": SourceSpec("Chosen by people like them", "lookalikes"),
    "popular": SourceSpec("Popular", "popular"),
}
TEACHERS = {"outcomes": "What people went on to choose", "ranker": "The final ranking's order"}
MAX_TOP = 200
