"""The stage that finds whom an item's audience leaves out: those who have it, and those who do not want it."""

from pathlib import Path

import polars as pl

from workers.seeds.records import Records
from workers.seeds.rules import items_called
from workers.seeds.stages import FIND_BUYERS_AND_BLOCKERS, BuyersInput, BuyersResult, LoggedEvent
from workers.universe.identity import Identity
from workers.universe.meanings import BLOCKS, CONVERSIONS, UNBLOCKS, blocked_attribute, has_role

# The events that matter when they name the item itself.
HAS_OR_BLOCKS = (*CONVERSIONS, *BLOCKS, *UNBLOCKS)


@FIND_BUYERS_AND_BLOCKERS.implement
def find_buyers_and_blockers(out: Path, given: BuyersInput) -> BuyersResult:
    log = _whole_log(given)
    items = items_called(given.records, given.item)
    buyers = log.filter(pl.col("item_id").is_in(items.implode()), pl.col("event").is_in(CONVERSIONS))
    blockers = _blockers(log, items, _sharing_an_attribute(given.records, items))
    people = pl.concat([buyers.select("key"), blockers.select("key")]).unique().sort("key").collect()
    people.write_parquet(out / "people.parquet")
    return {"matched": people.height}


def _whole_log(given: BuyersInput) -> pl.LazyFrame:
    """Loaded events, live events and converted impressions, as `key`, `item_id`, `event` and `at`."""
    records = given.records
    logs = []
    if columns := records.columns("events"):
        name = pl.col("event").fill_null("purchase") if "event" in columns else pl.lit("purchase")
        at = pl.col("timestamp") if "timestamp" in columns else pl.lit(None, pl.Datetime)
        logs.append(records["events"].select("item_id", key="user_id", event=name, at=at))
    logs.append(_live_log(given.identity, given.live_events))
    if "convert" in records.columns("impressions"):
        converted = records["impressions"].filter("convert")
        logs.append(converted.select("item_id", key="user_id", event=pl.lit("convert")))
    return pl.concat(logs, how="diagonal_relaxed")


def _blockers(log: pl.LazyFrame, items: pl.Series, sharing: dict[str, pl.Series]) -> pl.LazyFrame:
    """The users who have blocked one of the items, or an attribute of theirs, and have not lifted that block."""
    event = pl.col("event")
    is_unblock = has_role(event, "unblock")
    attribute = blocked_attribute(event)
    concerns_items = pl.col("item_id").is_in(items.implode())
    for name, item_ids in sharing.items():
        concerns_items |= (attribute == name) & pl.col("item_id").is_in(item_ids.implode())
    changes = log.filter(has_role(event, "block") | is_unblock, concerns_items).sort("at", maintain_order=True)
    # For each kind of block, a user's latest event stands.
    kind = pl.when(attribute.is_in(list(sharing))).then(attribute).alias("kind")
    latest = changes.group_by("key", kind).agg(is_lifted=is_unblock.last())
    return latest.filter(~pl.col("is_lifted"))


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
