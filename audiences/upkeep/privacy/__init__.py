"""Opt-outs, erasure and the audit log."""
