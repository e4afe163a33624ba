"""Backtests: ways of ranking, compared on a team's own seed."""
