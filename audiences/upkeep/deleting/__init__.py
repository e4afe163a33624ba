"""Before a record is deleted or changed, say what depends on it; afterwards, keep that working."""
