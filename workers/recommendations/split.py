"""Split the events in time: recall sources learn from the earlier ones, and rankers from the later ones."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from workers.core.errors import BadInput
from workers.recommendations.interactions import Interactions
from workers.recommendations.stages import FIND_SPLIT, SplitInput, SplitResult

PAST_SHARE = 0.85


def split_time(interactions: Interactions) -> int:
    """The time in milliseconds, rounded down to a whole second, before which `PAST_SHARE` of the likes lie."""
    quantile = int(np.quantile(interactions.liked.time, PAST_SHARE, method="lower"))
    split = quantile - quantile % 1000
    if not (interactions.liked.time < split).any():
        raise BadInput("Nearly all events have one timestamp, so there is no earlier and later to learn from.")
    return split


@FIND_SPLIT.implement
def find_split(out: Path, given: SplitInput) -> SplitResult:
    """Report the split as a UTC time. Being quick, this finds unusable events before any training starts."""
    split = split_time(Interactions.read(given.version, given.options))
    moment = datetime.fromtimestamp(split // 1000, UTC)
    return {"split": moment.replace(tzinfo=None).isoformat()}
