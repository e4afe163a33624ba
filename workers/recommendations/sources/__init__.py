"""The sources of candidates. Each retrieves some items for a user in its own way, and none is good enough alone."""
