"""Opt-outs, erasure, and what is too sensitive to use."""
