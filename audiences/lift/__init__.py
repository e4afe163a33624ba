"""Control groups, and the lift that a campaign had over them."""
