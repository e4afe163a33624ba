"""The ways to rank an audience, with the titles that forms show."""

METHODS = {"blend": "Blend: many models, weighed on your seed", "cosine": "Cosine: closest to the seed's mean vector"}
DEFAULT_METHOD = "blend"
