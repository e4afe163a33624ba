"""Images: what VGG16 saw in each, max-pooled per user."""

import numpy as np

from workers.core.matrices import standardise, unit_rows, whiten
from workers.encoders.block import Block, Tables, rows_of
from workers.universe.settings import Settings

CHANNELS = 512


def encode(tables: Tables, settings: Settings) -> Block | None:
    seen = tables["images"].select("user_id", "features").sort("user_id").collect()
    if seen.is_empty():
        return None
    keys, rows = rows_of(seen["user_id"])
    pooled = np.maximum.reduceat(seen["features"].to_numpy(), np.searchsorted(rows, np.arange(len(keys))))
    depths = np.split(pooled, pooled.shape[1] // CHANNELS, axis=1)
    vectors = np.hstack([standardise(unit_rows(depth)) for depth in depths])
    # A few directions (light, background) hold most of the variance. Evening them out lets subjects show.
    return Block(keys, {"vgg16": whiten(vectors, damping=0.005)})
