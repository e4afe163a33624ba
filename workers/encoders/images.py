"""Images: the VGG16 features of each, max-pooled per user."""

import numpy as np

from workers.core.matrices import standardise, unit_rows, whiten
from workers.encoders.block import Block, Tables, keys_and_rows
from workers.universe.settings import Settings

# The width of each VGG16 layer among an image's features. Importing it from `vgg` would load PyTorch.
CHANNELS = 512
WHITENING_DAMPING = 0.005


def encode(tables: Tables, settings: Settings) -> Block | None:
    # The SEE_IMAGES stage has put `features` in place of each image.
    images = tables["images"].select("user_id", "features").sort("user_id").collect()
    if images.is_empty():
        return None
    keys, rows = keys_and_rows(images["user_id"])
    first_image_of_user = np.searchsorted(rows, np.arange(len(keys)))
    pooled = np.maximum.reduceat(images["features"].to_numpy(), first_image_of_user)
    layers = np.split(pooled, pooled.shape[1] // CHANNELS, axis=1)
    vectors = np.hstack([standardise(unit_rows(layer)) for layer in layers])
    # A few directions, such as light and background, hold most of the variance. Whitening lets the subjects show.
    return Block(keys, parts={"vgg16": whiten(vectors, WHITENING_DAMPING)})
