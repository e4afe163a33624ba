"""Segments: audiences whose people meet a rule."""
