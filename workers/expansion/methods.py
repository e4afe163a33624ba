"""The ways to rank an audience, with the titles that forms show."""

METHODS = {
    "blend": "Blend: many models, weighed on your seed",
    "cosine": "Simple: closest to the seed's average member",
}
DEFAULT_METHOD = "blend"
