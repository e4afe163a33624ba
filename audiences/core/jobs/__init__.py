"""Background work. The Job row is the truth; a broker message is only a nudge."""
