"""Recommendations from the whole catalogue: recall, pre-rank, rank and re-rank."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    title: str
    # In workers/recommend/sources/. It has `fit(out, ground)`, and `Sources(folder, ground).ask(visitor)`.
    module: str


SOURCES = {
    "items": Source("Item to item", "items"),
    "regression": Source("Item to item, by regression", "items"),
    "live": Source("Last visit and live events", "items"),
    "walks": Source("Walks on the item graph", "walks"),
    "attributes": Source("Shared attributes", "attributes"),
    "long_term": Source("Lasting taste (SDM)", "sdm"),
    "short_term": Source("Passing interest (SDM)", "sdm"),
    "lookalikes": Source("Liked by lookalikes", "lookalikes"),
    "popular": Source("Popular", "popular"),
}
TEACHERS = {"outcomes": "What users went on to like", "ranker": "The ranker's order"}
MAX_TOP = 200
