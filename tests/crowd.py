"""A larger and noisier made-up universe, where a ranking can be good without being perfect.

User `i` is in group `i % GROUPS`. The seed is the first part of group 0, and the rest of it is to be found.
"""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl

from tests import pipeline
from tests.made_up import ids, number
from workers.core.reach import average_precision

USERS = 3000
GROUPS = 6
EVERYONE = np.arange(USERS)
SEED = EVERYONE[::GROUPS][:200]
IN_SEED = np.isin(EVERYONE, SEED)


def group(which, start=0, stop=None):
    return EVERYONE[which::GROUPS][start:stop].tolist()


def tables():
    rng = np.random.default_rng(0)

    def choose(users, options, loyalty):
        """For each user, a "group-option" name, which is of their own group with the chance `loyalty` or more."""
        groups = np.where(rng.random(len(users)) < loyalty, users % GROUPS, rng.integers(GROUPS, size=len(users)))
        return [
            f"{group}-{option}" for group, option in zip(groups, rng.integers(options, size=len(users)), strict=True)
        ]

    actors = np.repeat(EVERYONE, rng.integers(4, 16, USERS))
    labelled = np.repeat(EVERYONE, 2)
    profile = {"age": rng.normal(40 - 6 * (EVERYONE % GROUPS == 0), 10).round(), "city": choose(EVERYONE, 1, 0.2)}
    return {
        "users": pl.DataFrame({"user_id": ids(EVERYONE), **profile}),
        "labels": pl.DataFrame({"user_id": ids(labelled), "label": ["tag " + c for c in choose(labelled, 2, 0.2)]}),
        "events": pl.DataFrame({"user_id": ids(actors), "item_id": ["item " + c for c in choose(actors, 8, 0.35)]}),
    }


def build(folder, **changed):
    version = pipeline.load(folder, **{**tables(), **changed})
    return SimpleNamespace(version=version, build=pipeline.build(version))


def expand(crowd, seed=SEED, **options):
    folder = pipeline.expand(crowd.version, crowd.build, seed, **{"method": "blend", **options})
    ranked = np.array([number(user_id) for user_id in pipeline.ranked_ids(crowd.version, folder)])
    return SimpleNamespace(
        folder=folder,
        ranked=ranked,
        quality=average_precision(ranked % GROUPS == 0),
        top_share=lambda which: (ranked[:200] % GROUPS == which).mean(),
        report=json.loads((folder / "report.json").read_text()),
    )
