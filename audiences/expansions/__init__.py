"""Audiences: everyone else, ranked by likeness to a seed."""
