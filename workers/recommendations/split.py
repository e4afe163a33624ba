"""Where the past that sources learn from ends, and the outcomes that rankers learn from begin."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from workers.core.errors import BadInput
from workers.recommendations.ground import Ground
from workers.recommendations.stages import FIND_SPLIT, SplitInput, SplitResult

PAST_SHARE = 0.85


def split_time(ground: Ground) -> int:
    split = int(np.quantile(ground.liked.time, PAST_SHARE, method="lower")) // 1000 * 1000
    if not (ground.liked.time < split).any():
        raise BadInput("Nearly all events have one timestamp, so there is no earlier and later to learn from.")
    return split


@FIND_SPLIT.implement
def find_split(out: Path, given: SplitInput) -> SplitResult:
    """A light stage, which also refuses a universe early."""
    moment = datetime.fromtimestamp(split_time(Ground.read(given.version, given.options)) // 1000, UTC)
    return {"split": moment.replace(tzinfo=None).isoformat()}
