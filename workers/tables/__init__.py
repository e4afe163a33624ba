"""Files as people save them, read into a universe's tables."""
