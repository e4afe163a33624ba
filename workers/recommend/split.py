"""Where the past that sources learn from ends, and the outcomes that rankers learn from begin."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from workers.errors import BadInput
from workers.features import Options
from workers.manifest import Summary
from workers.recommend.ground import Ground

PAST_SHARE = 0.85


def split_time(ground: Ground) -> int:
    split = int(np.quantile(ground.liked.time, PAST_SHARE, method="lower")) // 1000 * 1000
    if not (ground.liked.time < split).any():
        raise BadInput("Nearly all events have one timestamp, so there is no earlier and later to learn from.")
    return split


def find_split(out: Path, version: Path, options: dict[str, Any]) -> Summary:
    """A light stage, which also refuses a universe early."""
    moment = datetime.fromtimestamp(split_time(Ground.read(version, Options(**options))) // 1000, UTC)
    return {"split": moment.replace(tzinfo=None).isoformat()}
