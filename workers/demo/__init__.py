"""A made-up shop, for trying Lookalike without data of your own."""
