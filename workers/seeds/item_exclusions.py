"""The stage that finds whom an item's audience leaves out: those who have it, and those who do not want it."""

from pathlib import Path

import polars as pl

from workers.reading.events import PURCHASES
from workers.seeds.records import Records
from workers.seeds.rules import items_called
from workers.seeds.stages import FIND_BUYERS_AND_BLOCKERS, BuyersInput, BuyersResult, LoggedEvent
from workers.universe.identity import Identity
from workers.universe.meanings import BLOCKS, UNBLOCKS

HAS = (*PURCHASES, "convert", "conversion")
HAS_OR_BLOCKS = (*HAS, *BLOCKS, *UNBLOCKS)


@FIND_BUYERS_AND_BLOCKERS.implement
def find_buyers_and_blockers(out: Path, given: BuyersInput) -> BuyersResult:
    records = given.records
    logs = [_live_log(given.identity, given.live_events)]
    if columns := records.columns("events"):
        name = pl.col("event").fill_null("purchase") if "event" in columns else pl.lit("purchase")
        at = pl.col("timestamp") if "timestamp" in columns else pl.lit(None, pl.Datetime)
        logs.insert(0, records["events"].select("item_id", key="user_id", event=name, at=at))
    if "convert" in records.columns("impressions"):
        logs.append(records["impressions"].filter("convert").select("item_id", key="user_id", event=pl.lit("convert")))
    log = pl.concat(logs, how="diagonal_relaxed")

    items = items_called(records, given.item)
    alike = _sharing_an_attribute(records, items)
    event = pl.col("event")
    is_the_item = pl.col("item_id").is_in(items.implode())
    lifts = event.is_in(UNBLOCKS) | event.str.starts_with("unblock_")
    blocks_or_lifts = lifts | event.is_in(BLOCKS) | event.str.starts_with("block_")
    attribute = event.str.extract(r"^(?:un)?block_(.+)$")
    concerns_it = is_the_item
    for column, sharing in alike.items():
        concerns_it |= (attribute == column) & pl.col("item_id").is_in(sharing.implode())
    # Of each kind of block, a user's latest word stands.
    kind = pl.when(attribute.is_in(list(alike))).then(attribute).alias("kind")
    wishes = log.filter(blocks_or_lifts & concerns_it).sort("at", maintain_order=True)
    blockers = wishes.group_by("key", kind).agg(is_lifted=lifts.last()).filter(~pl.col("is_lifted"))
    buyers = log.filter(is_the_item & event.is_in(HAS))
    people = pl.concat([buyers.select("key"), blockers.select("key")]).unique().sort("key").collect()
    people.write_parquet(out / "people.parquet")
    return {"matched": people.height}


def _live_log(identity: Path, live: list[LoggedEvent]) -> pl.LazyFrame:
    schema = pl.Schema({"person": pl.String(), "item_id": pl.String(), "event": pl.String(), "at": pl.Datetime("us")})
    events = pl.DataFrame([(one.person, one.item_id, one.event, one.at) for one in live], schema, orient="row")
    known = Identity.read(identity)
    # Hashing every id takes a while, so it is done only when there is something to find.
    people = known.people if live else known.people.clear()
    hashes = people.select("key", person=known.hashes(people["user_id"]).bin.encode("hex"))
    return events.join(hashes, on="person", maintain_order="left").drop("person").lazy()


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
