"""Even axes for charts."""

import math


def even_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Up to `most` round values, a step of 1, 2 or 5 apart in their leading digit, that span `low` to `high`."""
    if high <= low:
        high = low + (abs(low) or 1)
    magnitude = 10.0 ** math.floor(math.log10((high - low) / most))
    for multiple in (1, 2, 5, 10, 20, 50):
        step = multiple * magnitude
        first = math.floor(round(low / step, 9))
        last = math.ceil(round(high / step, 9))
        if last - first < most:
            break
    return [round(number * step, 12) for number in range(first, last + 1)]
