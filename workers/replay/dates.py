"""The cutoffs of a replay: earlier dates, given as days back from the history's last day."""

MAX_HORIZON = 90
MAX_CUTOFFS = 8
# In training, each cutoff weighs this much of the one after it.
CUTOFF_DECAY = 0.8


def usual_horizon(history_days: int) -> int:
    """How many days to predict ahead: a quarter of the history, within bounds."""
    return max(1, min(MAX_HORIZON, history_days // 4))


def cutoffs(history_days: int, horizon: int) -> list[int]:
    """The cutoffs, latest first and half a horizon apart. The earliest still has some history before it."""
    min_history = max(1, min(horizon // 2, history_days // 8))
    earliest = history_days - min_history
    backs = [horizon + step * horizon // 2 for step in range(MAX_CUTOFFS)]
    return sorted({back for back in backs if back <= earliest})
