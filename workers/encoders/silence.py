"""Interest from silence: what users did with the posts before them, and what they left alone."""

from datetime import timedelta

import polars as pl

from workers.encoders.block import Tables
from workers.reading.events import event_weight

# Opening a post says nothing either way; a like, comment or repost weighs at least this.
ENGAGED = 2
# Nobody scrolls back for ever.
FEED_AGE = timedelta(days=7)
FEED_LENGTH = 50
PAIRS_AT_ONCE = 5_000_000


def reactions(tables: Tables, posts: pl.DataFrame, weights: dict[str, float]) -> pl.DataFrame:
    """Rows of `user_id`, `post` (a row of `posts`) and `interested`."""
    nothing = pl.DataFrame(schema={"user_id": pl.UInt32, "post": pl.UInt32, "interested": pl.Boolean})
    if "events" not in tables or "post_id" not in posts.columns:
        return nothing
    events = tables["events"].collect()
    touched = events.with_columns(event_weight(events.columns, weights)).join(
        posts.select("post", item_id="post_id"), on="item_id"
    )
    if touched.is_empty():  # A log that records no reaction to any post cannot show that one was left alone.
        return nothing
    said = touched.group_by("user_id", "post").agg(low=pl.min("weight"), high=pl.max("weight"))
    spoken = said.filter((pl.col("low") < 0) | (pl.col("high") >= ENGAGED))
    found = [spoken.select("user_id", "post", interested=pl.col("low") >= 0)]
    if "edges" in tables and "timestamp" in posts.columns and "timestamp" in events.columns:
        seen = _seen(tables["edges"].collect(), posts.drop_nulls("timestamp"), events.drop_nulls("timestamp"))
        found.append(seen.join(said, on=["user_id", "post"], how="anti").with_columns(interested=False))
    return pl.concat(found)


def _seen(edges: pl.DataFrame, posts: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Posts by followed authors that appeared between two of a user's own actions."""
    if "kind" in edges.columns:
        edges = edges.filter(pl.col("kind").fill_null("follow") == "follow")
    follows = edges.filter(pl.col("source") != pl.col("target")).select(user_id="source", author="target").unique()
    actions = pl.concat([log.select("user_id", acted="timestamp") for log in (events, posts)]).unique().sort("acted")
    actions = actions.filter(pl.col("acted") > pl.min("acted").over("user_id")).join(
        actions.group_by("user_id").agg(first=pl.min("acted")), on="user_id", maintain_order="left"
    )
    written = posts.select("post", "timestamp", author="user_id")
    pairs = follows.join(written["author"].value_counts(), on="author")["count"].cast(pl.Int64).sum()
    shards = 1 + int(pairs) // PAIRS_AT_ONCE
    feeds = []
    for shard in range(shards):
        feed = follows.filter(pl.col("user_id") % shards == shard).join(written, on="author").sort("timestamp", "post")
        feed = feed.join_asof(
            actions,
            left_on="timestamp",
            right_on="acted",
            by="user_id",
            strategy="forward",
            tolerance=FEED_AGE,
            check_sortedness=False,
        ).filter(pl.col("timestamp") > pl.col("first"))
        newest = pl.col("timestamp").rank("ordinal", descending=True).over("user_id", "acted") <= FEED_LENGTH
        feeds.append(feed.filter(newest).select("user_id", "post"))
    return pl.concat(feeds)
