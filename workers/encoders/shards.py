"""The stages that do a table's dearest work row by row, in shards that any worker can take.

Each writes `rows.parquet`, which stands in for its part of the table when the encoder runs.
"""

import hashlib
import math
from pathlib import Path

import polars as pl

from workers.encoders.words import split_words
from workers.manifest import Summary
from workers.tables.version import earlier_rows

ROWS = "rows.parquet"


def split_posts(out: Path, version: Path, shard: int, shards: int) -> Summary:
    """`words` in place of `text`."""
    posts = earlier_rows(version, "posts")
    size = math.ceil(posts.select(pl.len()).collect().item() / shards)
    rows = posts.slice(shard * size, size).collect()
    rows.with_columns(words=split_words(rows["text"], with_characters=True)).drop("text").write_parquet(out / ROWS)
    return {}


def see_images(out: Path, version: Path, shard: int, shards: int, size: int, earlier: list[Path]) -> Summary:
    """`features` in place of `image`. What `earlier` results of this stage hold is not worked out again."""
    # By length, so that copies of one image meet in one shard.
    rows = earlier_rows(version, "images").filter(pl.col("image").bin.size() % shards == shard).collect()
    digests = pl.Series("digest", [hashlib.sha256(jpeg).digest() for jpeg in rows["image"]], pl.Binary)
    rows = rows.with_columns(digests)
    known = [
        pl.scan_parquet(folder / ROWS, glob=False).filter(pl.col("digest").is_in(digests.implode())).collect()
        for folder in earlier
    ]
    known = [seen.select("digest", "features") for seen in known if seen.height]
    new = rows.unique("digest", maintain_order=True)
    new = new.join(pl.concat(known), on="digest", how="anti") if known else new
    if new.height or not known:
        from workers.encoders.vgg import look_at

        known.append(new.select("digest", features=look_at(new["image"].to_list(), size)))
    rows.drop("image").join(pl.concat(known).unique("digest"), on="digest").write_parquet(out / ROWS)
    return {"image_size": size, "new_images": new.height}
