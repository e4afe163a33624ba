"""Files as people save them, read into a universe's tables or matched as a seed."""
