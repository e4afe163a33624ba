"""The earlier dates that are replayed, as days back from the last."""

MAX_HORIZON = 90
MAX_CUT_OFFS = 8
# Each cut-off counts for this much of the one after it.
FADING = 0.8


def usual_horizon(history_days: int) -> int:
    return max(1, min(MAX_HORIZON, history_days // 4))


def cut_offs(history_days: int, horizon: int) -> list[int]:
    """The latest first, half a horizon apart. The earliest still has some history before it."""
    earliest = history_days - max(1, min(horizon // 2, history_days // 8))
    backs = [horizon + step * horizon // 2 for step in range(MAX_CUT_OFFS)]
    return sorted({back for back in backs if back <= earliest})
