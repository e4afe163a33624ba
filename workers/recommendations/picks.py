"""The stage that picks products for each person of an export."""

from pathlib import Path

import numpy as np
import polars as pl

from workers.core import progress
from workers.core.matrices import Array
from workers.exports.picks import PICKS
from workers.features.log import Live
from workers.recommendations.lists import live_events_and_time
from workers.recommendations.recommender import Funnel, RecommendationModel
from workers.recommendations.rerank import refusals
from workers.recommendations.stages import PICK, PickInput, PickResult
from workers.universe.identity import read_identity

# Asked for on top, where some picks may have to be dropped.
SPARE = 30


@PICK.implement
def pick(out: Path, given: PickInput) -> PickResult:
    lists = given.lists
    model = RecommendationModel(lists.recommender, lists.version, lists.ranker, lists.policy.as_settings())
    events, time = live_events_and_time(lists, model)
    people = _with_all_keys(lists.people, lists.identity)
    picked = []
    for number, (key, all_keys) in enumerate(people.iter_rows()):
        other_keys = [other for other in all_keys if other != key]
        top = lists.top + SPARE if other_keys else lists.top
        items = model.stages(key, top, events[key], lists.without, time).items
        for other in other_keys:
            items = items[_may_be_shown(model.stages, other, events[other])[items]]
        picked.append(items[: lists.top])
        if number % 100 == 0:
            progress.report(number / people.height)
    keys = np.repeat(people["key"].to_numpy(), [len(items) for items in picked])
    item_ids = model.catalogue.ids.gather(np.concatenate([np.zeros(0, int), *picked]))
    pl.DataFrame({"key": keys, "item_id": item_ids}).write_parquet(out / PICKS)
    return {"basis": given.basis, "last_event": given.last_event}


def _with_all_keys(export: Path, identity: Path) -> pl.DataFrame:
    """Each `key` that the export may send, with all the keys of the same person."""
    members = pl.read_parquet(export / "members.parquet").filter(~pl.col("control").fill_null(False))
    known = read_identity(identity).select("key", "person", "opt_out")
    all_keys = known.group_by("person").agg(all_keys="key")
    listed = known.filter(~pl.col("opt_out")).join(members, on="key", how="semi")
    return listed.join(all_keys, on="person").select("key", "all_keys")


def _may_be_shown(funnel: Funnel, key: int, events: list[Live]) -> Array:
    """For each item, whether what a person did under this id lets it be recommended to them under another."""
    interactions = funnel.recall.interactions
    history = interactions.history_of(key, events)
    return funnel.recall.allowed(history) & (refusals(history, interactions.catalogue) == 0)
