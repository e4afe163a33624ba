"""Work that spans every subject: erasure, backups, schedules, retention and deleting."""
