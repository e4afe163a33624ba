METHODS = {"cosine": "Cosine: closest to the seed's mean vector"}
DEFAULT_METHOD = "cosine"
