"""The stages that do a table's dearest work row by row, in shards that any worker can take.

Each writes `rows.parquet`, which stands in for its part of the table when the encoder runs.
"""

import hashlib
import math
from pathlib import Path

import polars as pl

from workers.core.stages import NoResult
from workers.core.words import split_words
from workers.encoders.stages import SEE_IMAGES, SPLIT_POSTS, SeeImagesInput, SeeImagesResult, SplitPostsInput
from workers.universe.version import earlier_rows

ROWS = "rows.parquet"


@SPLIT_POSTS.implement
def split_posts(out: Path, given: SplitPostsInput) -> NoResult:
    """`words` in place of `text`."""
    posts = earlier_rows(given.posts.path, "posts")
    size = math.ceil(posts.select(pl.len()).collect().item() / given.shards)
    rows = posts.slice(given.shard * size, size).collect()
    rows.with_columns(words=split_words(rows["text"], with_characters=True)).drop("text").write_parquet(out / ROWS)
    return {}


@SEE_IMAGES.implement
def see_images(out: Path, given: SeeImagesInput) -> SeeImagesResult:
    """`features` in place of `image`. What `earlier` results of this stage hold is not worked out again."""
    # By length, so that copies of one image meet in one shard.
    rows = (
        earlier_rows(given.images.path, "images")
        .filter(pl.col("image").bin.size() % given.shards == given.shard)
        .collect()
    )
    digests = pl.Series("digest", [hashlib.sha256(jpeg).digest() for jpeg in rows["image"]], pl.Binary)
    rows = rows.with_columns(digests)
    known = [
        pl.scan_parquet(folder / ROWS, glob=False).filter(pl.col("digest").is_in(digests.implode())).collect()
        for folder in given.earlier
    ]
    known = [seen.select("digest", "features") for seen in known if seen.height]
    new = rows.unique("digest", maintain_order=True)
    new = new.join(pl.concat(known), on="digest", how="anti") if known else new
    if new.height or not known:
        from workers.encoders.vgg import look_at

        known.append(new.select("digest", features=look_at(new["image"].to_list(), given.image_size)))
    rows.drop("image").join(pl.concat(known).unique("digest"), on="digest").write_parquet(out / ROWS)
    return {"image_size": given.image_size, "new_images": new.height}
