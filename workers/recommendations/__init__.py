"""Recommendations from the whole catalogue: recall, pre-rank, rank and re-rank."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceSpec:
    title: str
    # A module in sources/. It has `fit(out, interactions)`, and `Model(folder, interactions).ask(user)`.
    module: str


SOURCES = {
    "items": SourceSpec("Item to item", "items"),
    "regression": SourceSpec("Item to item, by regression", "items"),
    "live": SourceSpec("Last visit and live events", "items"),
    "walks": SourceSpec("Walks on the item graph", "walks"),
    "attributes": SourceSpec("Shared attributes", "attributes"),
    "long_term": SourceSpec("Lasting taste (SDM)", "sdm"),
    "short_term": SourceSpec("Passing interest (SDM)", "sdm"),
    "lookalikes": SourceSpec("Liked by lookalikes", "lookalikes"),
    "popular": SourceSpec("Popular", "popular"),
}
TEACHERS = {"outcomes": "What users went on to like", "ranker": "The ranker's order"}
MAX_TOP = 200
