"""Propose how to read each source: from answers, documented headers or a known layout, and else from its values."""
