"""Audiences of those who are likely to act, which need no seed."""
