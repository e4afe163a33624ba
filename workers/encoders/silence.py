"""Which posts a user is interested in, and which not. Passing over a post in silence counts as a lack of interest."""

from datetime import timedelta

import polars as pl

from workers.encoders.block import Tables
from workers.reading.events import event_weight

# The least weight of an event that shows interest, such as a like, comment or repost. Opening a post weighs less.
MIN_ENGAGED_WEIGHT = 2
# How far back a user is taken to scroll on each visit, in time and in posts.
FEED_AGE = timedelta(days=7)
FEED_LENGTH = 50
# How many pairs of a follower and a post are held in memory.
PAIRS_AT_ONCE = 5_000_000


def reactions(tables: Tables, posts: pl.DataFrame, weights: dict[str, float]) -> pl.DataFrame:
    """Rows of `user_id`, `post` (a row of `posts`) and `interested`. `weights` are the universe's event weights."""
    nothing = pl.DataFrame(schema={"user_id": pl.UInt32, "post": pl.UInt32, "interested": pl.Boolean})
    if "events" not in tables or "post_id" not in posts.columns:
        return nothing
    events = tables["events"].collect()
    events = events.with_columns(event_weight(events.columns, weights))
    events_on_posts = events.join(posts.select("post", item_id="post_id"), on="item_id")
    # A log that records no reaction to any post cannot show that one was ignored.
    if events_on_posts.is_empty():
        return nothing

    touched = events_on_posts.group_by("user_id", "post").agg(lowest=pl.min("weight"), highest=pl.max("weight"))
    rejected = pl.col("lowest") < 0
    engaged = pl.col("highest") >= MIN_ENGAGED_WEIGHT
    explicit = touched.filter(rejected | engaged).select("user_id", "post", interested=~rejected)
    has_times = "timestamp" in posts.columns and "timestamp" in events.columns
    if "edges" not in tables or not has_times:
        return explicit

    seen = _posts_seen(tables["edges"].collect(), posts.drop_nulls("timestamp"), events.drop_nulls("timestamp"))
    ignored = seen.join(touched, on=["user_id", "post"], how="anti").with_columns(interested=False)
    return pl.concat([explicit, ignored])


def _posts_seen(edges: pl.DataFrame, posts: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Rows of `user_id` and `post`: posts by followed authors that appeared between two of the user's own actions."""
    follows = _follows(edges)
    visits = _return_visits(events, posts)
    written = posts.select("post", "timestamp", author="user_id")
    posts_per_follow = follows.join(written["author"].value_counts(), on="author")["count"]
    pair_count = int(posts_per_follow.cast(pl.Int64).sum())
    shards = 1 + pair_count // PAIRS_AT_ONCE
    seen = []
    for shard in range(shards):
        feed = follows.filter(pl.col("user_id") % shards == shard).join(written, on="author")
        seen.append(_seen_on_visits(feed, visits))
    return pl.concat(seen)


def _follows(edges: pl.DataFrame) -> pl.DataFrame:
    """Rows of `user_id` and an `author` whom they follow."""
    if "kind" in edges.columns:
        edges = edges.filter(pl.col("kind").fill_null("follow") == "follow")
    edges = edges.filter(pl.col("source") != pl.col("target"))
    return edges.select(user_id="source", author="target").unique()


def _return_visits(events: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    """Rows of `user_id`, `visit` and `first_visit`, in order of time, for each action after the user's first."""
    visits = pl.concat([log.select("user_id", visit="timestamp") for log in (events, posts)])
    visits = visits.unique().sort("visit")
    visits = visits.with_columns(first_visit=pl.min("visit").over("user_id"))
    return visits.filter(pl.col("visit") > pl.col("first_visit"))


def _seen_on_visits(feed: pl.DataFrame, visits: pl.DataFrame) -> pl.DataFrame:
    """Match each post in a user's feed with their next visit, and keep those that they would have scrolled to."""
    feed = feed.sort("timestamp", "post").join_asof(
        visits,
        left_on="timestamp",
        right_on="visit",
        by="user_id",
        strategy="forward",
        tolerance=FEED_AGE,
        check_sortedness=False,
    )
    feed = feed.filter(pl.col("timestamp") > pl.col("first_visit"))
    position_in_feed = pl.col("timestamp").rank("ordinal", descending=True).over("user_id", "visit")
    return feed.filter(position_in_feed <= FEED_LENGTH).select("user_id", "post")
