"""A seed's people: matched from a list, or picked by a rule."""
