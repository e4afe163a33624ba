"""The stage that finds whom an item's audience leaves out: those who have it, and those who do not want it."""

from pathlib import Path
from typing import Any

import polars as pl

from workers.features.log import BLOCKS
from workers.manifest import Summary
from workers.reading.events import PURCHASES
from workers.seeds.records import Records
from workers.seeds.rules import items_called
from workers.tables.identity import Identity

HAS_OR_BLOCKS = (*PURCHASES, "convert", "conversion", *BLOCKS)


def find_buyers_and_blockers(
    out: Path, version: Path, identity: Path, item: str, live: list[list[str]], **settings: Any
) -> Summary:
    """Each of `live` is a live event: the keyed hash of its person, its item and its name."""
    records = Records(version, **settings)
    logs = [_live_log(identity, live)]
    if columns := records.columns("events"):
        name = pl.col("event").fill_null("purchase") if "event" in columns else pl.lit("purchase")
        logs.append(records["events"].select("item_id", key="user_id", event=name))
    if "convert" in records.columns("impressions"):
        logs.append(records["impressions"].filter("convert").select("item_id", key="user_id", event=pl.lit("convert")))
    log = pl.concat(logs, how="diagonal_relaxed")

    items = items_called(records, item)
    is_block = pl.col("event").str.starts_with("block_")
    unwanted = pl.col("item_id").is_in(items.implode()) & (pl.col("event").is_in(HAS_OR_BLOCKS) | is_block)
    for attribute, alike in _sharing_an_attribute(records, items).items():
        unwanted |= (pl.col("event") == f"block_{attribute}") & pl.col("item_id").is_in(alike.implode())
    people = log.filter(unwanted).select("key").unique().sort("key").collect()
    people.write_parquet(out / "people.parquet")
    return {"matched": people.height}


def _live_log(identity: Path, live: list[list[str]]) -> pl.LazyFrame:
    events = pl.DataFrame(live, dict.fromkeys(("person", "item_id", "event"), pl.String), orient="row")
    known = Identity.read(identity)
    # Hashing every id takes a while, so it is done only when there is something to find.
    people = known.people if live else known.people.clear()
    hashes = people.select("key", person=known.hashes(people["user_id"]).bin.encode("hex"))
    return events.join(hashes, on="person").drop("person").lazy()


def _sharing_an_attribute(records: Records, items: pl.Series) -> dict[str, pl.Series]:
    """By attribute, the items that have the same value of it: to block one's artist is to block theirs."""
    if not records.columns("items"):
        return {}
    catalogue = records["items"].collect()
    own = catalogue.filter(pl.col("item_id").is_in(items.implode()))
    return {
        name: catalogue.filter(pl.col(name).is_in(own[name].drop_nulls().implode()))["item_id"]
        for name in catalogue.drop("item_id").columns
    }
