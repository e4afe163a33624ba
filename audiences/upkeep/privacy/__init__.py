"""Opt-outs, erasure and marks of sensitive data."""
