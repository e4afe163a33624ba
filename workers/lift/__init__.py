"""Control groups, who converted, and what a campaign added."""
