"""The stages that do slow work on each post or image, in shards that any worker can take.

Each shard writes `rows.parquet`. The encoder reads those files in place of the table.
"""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from workers.core.stages import NoResult
from workers.core.words import split_words
from workers.encoders.stages import SEE_IMAGES, SPLIT_POSTS, SeeImagesInput, SeeImagesResult, SplitPostsInput
from workers.universe.version import scan_table

ROWS = "rows.parquet"


@SPLIT_POSTS.implement
def split_posts(out: Path, given: SplitPostsInput) -> NoResult:
    """Write one shard of the posts, with a list of `words` in place of `text`."""
    posts = scan_table(given.posts.path, "posts")
    total = posts.select(pl.len()).collect().item()
    shard_size = math.ceil(total / given.shards)
    rows = posts.slice(given.shard * shard_size, shard_size).collect()
    words = split_words(rows["text"], with_characters=True)
    rows.with_columns(words=words).drop("text").write_parquet(out / ROWS)
    return {}


@SEE_IMAGES.implement
def see_images(out: Path, given: SeeImagesInput) -> SeeImagesResult:
    """Write one shard of the images, with VGG16's `features` in place of `image`. Only new images go through VGG16."""
    # Sharded by size in bytes, so that copies of one image land in the same shard.
    in_shard = pl.col("image").bin.size() % given.shards == given.shard
    rows = scan_table(given.images.path, "images").filter(in_shard).collect()
    digests = pl.Series("digest", [hashlib.sha256(jpeg).digest() for jpeg in rows["image"]], pl.Binary)
    rows = rows.with_columns(digests)

    found = _earlier_features(given.earlier, digests)
    new = rows.unique("digest", maintain_order=True)
    if found:
        new = new.join(pl.concat(found), on="digest", how="anti")
    # An empty shard also goes this way, so that its file has the same columns as the others.
    if new.height or not found:
        from workers.encoders.vgg import image_features  # Imported here, because it loads PyTorch.

        found.append(new.select("digest", features=image_features(new["image"].to_list(), given.image_size)))
    features = pl.concat(found).unique("digest")
    rows.drop("image").join(features, on="digest").write_parquet(out / ROWS)
    return SeeImagesResult(image_size=given.image_size, new_images=new.height)


def _earlier_features(folders: Sequence[Path], digests: pl.Series) -> list[pl.DataFrame]:
    """Rows of `digest` and `features`, from each earlier result that has any of these images."""
    is_wanted = pl.col("digest").is_in(digests.implode())
    found = []
    for folder in folders:
        rows = pl.scan_parquet(folder / ROWS, glob=False).filter(is_wanted).collect()
        if rows.height:
            found.append(rows.select("digest", "features"))
    return found
