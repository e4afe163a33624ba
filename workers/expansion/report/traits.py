"""What sets a group of users apart. Nothing here describes fewer than `MIN_GROUP` people."""

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array, even_sample, holders
from workers.fusion.space import Space
from workers.reading.limits import MIN_GROUP
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy

MIN_LIFT = 1.25
MIN_Z_SCORE = 3.5
SECTIONS = {"category": "traits", "band": "traits", "label": "labels", "word": "words", "item": "items"}
PER_SECTION = 6
AUDIENCE_SAMPLE = 10_000
# Plainer names for some of the activity encoder's inputs.
ACTIVITY_NAMES = {
    "events": "actions",
    "items": "different products",
    "days since last event": "days since last seen",
    "days since first event": "days since first seen",
}


def distinctive_traits(space: Space, rows: Array, policy: Policy, among: Array | None = None) -> pl.DataFrame:
    """Inputs that these users have more often than chance explains, the most significant first.

    They are compared with the whole universe, or with the rows `among`.
    """
    if among is None:
        everyone = space.holders
        population = space.has_data.sum()
    else:
        everyone = holders(space.inputs[among])
        population = len(among)
    share = pl.col("count") / len(rows)
    usual = pl.col("everyone") / population
    counts = holders(space.inputs[rows])
    # Those who buy the most have more of every item, so an item is worth naming only beyond that.
    items = space.where(pl.col("kind") == "item")
    items_per_member = counts[items].sum() / len(rows)
    items_per_user = everyone[items].sum() / population
    busier = max(1, items_per_member / max(items_per_user, 1e-9))
    expected = pl.when(pl.col("kind") == "item").then(1 - (1 - usual) ** busier).otherwise(usual)
    # The signed root of the likelihood ratio: like a z score, but fair to rare inputs.
    with_it = share * (share / expected).log()
    without_it = (1 - share) * ((1 - share) / (1 - expected)).log()
    z_score = (2 * len(rows) * (with_it + without_it.fill_nan(0))).sqrt()
    columns = np.flatnonzero(counts >= MIN_GROUP)
    traits = (
        space.names[columns]
        .with_columns(column=columns, count=counts[columns], everyone=everyone[columns])
        .filter(pl.col("kind").is_in(SECTIONS), pl.col("value") != "(other)")
        .with_columns(share=share, usual=usual, lift=share / usual, z_score=z_score)
        .filter(share / expected >= MIN_LIFT, pl.col("z_score").fill_nan(0) >= MIN_Z_SCORE)
        .with_columns(section=pl.col("kind").replace_strict(SECTIONS), name=_name())
        .sort("z_score", "column", descending=[True, False])
    )
    return traits.filter(~is_sensitive(traits, policy))


def is_sensitive(traits: pl.DataFrame, policy: Policy) -> pl.Expr:
    """Whether the policy withholds each trait. A build may hold sensitive words and values, or predate a mark."""
    as_item = judge_items(traits.select(item_id="field", title="value"), policy)["withheld"]
    by_value = policy.judge("label", traits["value"])["withheld"] & ~policy.clears("column", pl.col("field"))
    by_column = policy.judge("column", traits["field"])["withheld"]
    return pl.when(pl.col("kind") == "item").then(as_item).otherwise(by_value | by_column)


def _name() -> pl.Expr:
    field = pl.when(pl.col("block") == "activity").then(pl.col("field").replace(ACTIVITY_NAMES)).otherwise("field")
    of_column = field.str.replace_all("_", " ") + ": " + pl.col("value")
    return pl.when(pl.col("kind").is_in(["category", "band"])).then(of_column).otherwise("value")


def describe_traits(space: Space, traits: pl.DataFrame, audience: Array) -> list[Summary]:
    """The report's `traits` section: the top few of each kind, with how common they are in the audience."""
    shown = traits.group_by("section", maintain_order=True).head(PER_SECTION)
    sample = even_sample(audience, AUDIENCE_SAMPLE)
    sample_counts = holders(space.inputs[sample])

    def audience_share(column: int) -> float | None:
        count = int(sample_counts[column])
        # Scaled up from the sample to the whole audience, there must be enough people to describe.
        if not count or count * len(audience) < MIN_GROUP * len(sample):
            return None
        return count / len(sample)

    return [
        {
            "section": trait["section"],
            "name": trait["name"],
            "lift": trait["lift"],
            "seed_share": trait["share"],
            "universe_share": trait["usual"],
            "audience_share": audience_share(trait["column"]),
        }
        for trait in shown.to_dicts()
    ]
