"""Looking up one person."""
