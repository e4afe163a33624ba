"""Audiences as files, rendered at download."""
