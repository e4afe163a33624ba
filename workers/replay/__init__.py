"""Learn from earlier dates who goes on to join a seed, or to spend, and forecast how well that works."""
