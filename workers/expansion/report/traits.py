"""What sets a group of users apart. Nothing here describes fewer than ten people."""

from itertools import count

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array, holders, spaced
from workers.fusion.space import Space
from workers.reading.limits import MIN_GROUP
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy

MIN_LIFT = 1.25
MIN_SURPRISE = 3.5
SECTIONS = {"category": "traits", "band": "traits", "label": "labels", "word": "words", "item": "items"}
PER_SECTION = 6
REASONS = 3


def standing_out(space: Space, rows: Array, policy: Policy, among: Array | None = None) -> pl.DataFrame:
    """Inputs that these users have more often than chance explains, the most telling first.

    They are compared with the whole universe, or with the rows `among`.
    """
    everyone, population = (
        (space.holders, space.has_data.sum()) if among is None else (holders(space.inputs[among]), len(among))
    )
    share = pl.col("count") / len(rows)
    usual = pl.col("everyone") / population
    counts = holders(space.inputs[rows])
    # Those who buy the most have more of every item, so an item is worth naming only beyond that.
    items = space.where(pl.col("kind") == "item")
    busier = max(1, counts[items].sum() / len(rows) / max(everyone[items].sum() / population, 1e-9))
    expected = pl.when(pl.col("kind") == "item").then(1 - (1 - usual) ** busier).otherwise(usual)
    # The signed root of the likelihood ratio: like a z score, but fair to rare inputs.
    divergence = share * (share / expected).log() + ((1 - share) * ((1 - share) / (1 - expected)).log()).fill_nan(0)
    columns = np.flatnonzero(counts >= MIN_GROUP)
    traits = (
        space.names[columns]
        .with_columns(column=columns, count=counts[columns], everyone=everyone[columns])
        .filter(pl.col("kind").is_in(SECTIONS), pl.col("value") != "(other)")
        .with_columns(share=share, usual=usual, lift=share / usual, surprise=(2 * len(rows) * divergence).sqrt())
        .filter(share / expected >= MIN_LIFT, pl.col("surprise").fill_nan(0) >= MIN_SURPRISE)
        .with_columns(section=pl.col("kind").replace_strict(SECTIONS), name=_name())
        .sort("surprise", "column", descending=[True, False])
    )
    return traits.filter(~_is_sensitive(traits, policy))


def _is_sensitive(traits: pl.DataFrame, policy: Policy) -> pl.Expr:
    """A build keeps the words of posts and a column's odd value, and may be older than a mark."""
    as_item = judge_items(traits.select(item_id="field", title="value"), policy)["withheld"]
    by_value = policy.judge("label", traits["value"])["withheld"] & ~policy.clears("column", pl.col("field"))
    by_column = policy.judge("column", traits["field"])["withheld"]
    return pl.when(pl.col("kind") == "item").then(as_item).otherwise(by_value | by_column)


def _name() -> pl.Expr:
    of_column = pl.col("field").str.replace_all("_", " ") + ": " + pl.col("value")
    return pl.when(pl.col("kind").is_in(["category", "band"])).then(of_column).otherwise("value")


def describe_traits(space: Space, traits: pl.DataFrame, audience: Array) -> list[Summary]:
    shown = traits.group_by("section", maintain_order=True).head(PER_SECTION)
    sample = spaced(audience, 10_000)
    in_audience = holders(space.inputs[sample])
    return [
        {
            **{key: trait[key] for key in ("section", "name", "lift")},
            "seed_share": trait["share"],
            "universe_share": trait["usual"],
            "audience_share": people / len(sample)
            if (people := int(in_audience[trait["column"]])) * len(audience) >= MIN_GROUP * len(sample)
            else None,
        }
        for trait in shown.to_dicts()
    ]


def reasons(space: Space, traits: pl.DataFrame, rows: Array, in_seed: Array) -> list[list[str]]:
    """For each of these users, the most telling things that they share with the seed, of different kinds first."""
    found = []
    inputs = space.inputs[rows]
    named = traits.select("column", "section", "name").rows()
    for place, row in enumerate(rows.tolist()):
        has = set(inputs.indices[inputs.indptr[place] : inputs.indptr[place + 1]].tolist())
        own = [(section, name) for column, section, name in named if column in has]
        turns = {section: count() for section in SECTIONS.values()}
        said = [_reason(*trait) for trait in sorted(own, key=lambda trait: next(turns[trait[0]]))[:REASONS]]
        if space.graph is not None and in_seed[space.graph[[row]].indices].any():
            said = [*said[: REASONS - 1], "linked to the seed"]
        found.append(said)
    return found


def _reason(section: str, name: str) -> str:
    return {"labels": f"labelled {name}", "words": f"writes “{name}”", "items": f"likes {name}"}.get(section, name)


def summary_of(traits: pl.DataFrame) -> list[str]:
    return [_reason(*trait) for trait in traits.select("section", "name").head(REASONS).rows()]
