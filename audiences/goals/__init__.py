"""Goals: what a marketer wants of a new audience, each a short way to a seed, a prediction or a segment."""
