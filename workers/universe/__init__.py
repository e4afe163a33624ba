"""A universe's tables, who its people are, what its events mean, and what is too sensitive to use."""
