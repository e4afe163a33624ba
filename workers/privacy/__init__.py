"""Opt-outs and erasure."""
