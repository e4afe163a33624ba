"""Ways to call a few hundred candidates to mind. None is good enough alone."""
