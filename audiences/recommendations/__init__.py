"""Recommendations from the whole catalogue."""
