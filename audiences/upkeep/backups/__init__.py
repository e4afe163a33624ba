"""Backups, which are also the way from one database or storage to another."""
