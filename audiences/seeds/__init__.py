"""Seeds: lists of people, matched to a universe."""
