"""What users did on each day, and what was known of them on any earlier one. Replay and predictions learn from it."""
