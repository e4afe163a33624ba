"""Reloading, rebuilding and refreshing on a schedule."""
