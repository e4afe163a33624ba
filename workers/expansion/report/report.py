"""Put an audience's report together. docs/reference/report.md describes each field."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array, factors
from workers.core.reach import Reach, verdict_of
from workers.core.stacking import fit_weights
from workers.encoders import ENCODERS
from workers.expansion.blend import Ranking
from workers.expansion.listing import Listing
from workers.expansion.rank import Expansion
from workers.expansion.report.advice import advise, explain, explain_tier
from workers.expansion.report.forecast import describe_forecast, recent_doings, with_strangers
from workers.expansion.report.groups import communities, sub_groups
from workers.expansion.report.traits import REASONS, describe_traits, reasons, standing_out, summary_of
from workers.expansion.request import read_people
from workers.expansion.stages import EXTRACT_GROUP, GroupInput
from workers.seeds.stages import PeopleResult
from workers.universe.sensitive.policy import Policy

# More than a page previews, since some of them may opt out.
EXPLAINED = 60
DOTS = 250


def describe_seed(out: Path, expansion: Expansion, policy: Policy) -> tuple[pl.DataFrame, Summary]:
    """Its traits, and the rest of what needs no ranking."""
    space = expansion.space
    seed = np.flatnonzero(expansion.request.seed & space.has_data)
    groups = {"sub_group": sub_groups(space, seed), "community": communities(space, seed)}
    described = {
        "contributions": _contributions(expansion),
        "groups": _write_groups(out, expansion, seed, groups, policy),
    }
    return standing_out(space, seed, policy), described


def make_report(
    expansion: Expansion, ranking: Ranking, listing: Listing, traits: pl.DataFrame, described: Summary, policy: Policy
) -> Summary:
    space = expansion.space
    reach, verdict = _judged(expansion, ranking, listing)
    report = {
        "verdict": verdict,
        "held_out": len(expansion.replayed.replay.reach.places) if expansion.replayed else _held_out(expansion),
        "recall_at": reach.recall_at(),
        "curve": reach.curve(),
        "forecast": expansion.replayed and describe_forecast(expansion, expansion.replayed, reach, policy),
        "seed_share": float(expansion.request.seed.mean()),
        "give_aways": expansion.give_aways,
        "scorers": {name: round(weight, 4) for name, weight in ranking.weights.items()},
        "traits": describe_traits(space, traits, listing.audience),
        "reasons": _reasons(expansion, traits, listing.audience[:EXPLAINED]),
        "map": _map(expansion, ranking, listing),
        **described,
    }
    explanation = explain(report)
    if listing.start and verdict != "none":
        start, stop = (reach.recall(place / len(listing.rows)) for place in (listing.start, listing.stop))
        explanation += explain_tier(stop - start)
    return {**report, "explanation": explanation, "advice": advise(report)}


def _held_out(expansion: Expansion) -> int:
    return int(expansion.examples.is_seed.sum())


def _judged(expansion: Expansion, ranking: Ranking, listing: Listing) -> tuple[Reach, str]:
    """The reach of the list as it is given, and the verdict."""
    request = expansion.request
    if replayed := expansion.replayed:
        plain = replayed.replay.reach
        whole = with_strangers(plain, replayed, request.others)
        wanted_share = replayed.replay.known_rate
    else:
        has_data = expansion.space.has_data
        plain = expansion.examples.reach(ranking.held_out)
        whole = plain.with_unranked(1 - has_data[request.others].mean(), 1 - has_data[request.seed].mean())
        wanted_share = 0
    reach = whole.among(listing.is_eligible)
    return reach, verdict_of(plain, reach, wanted_share)


def _reasons(expansion: Expansion, traits: pl.DataFrame, rows: Array) -> dict[int, list[str]]:
    keys = expansion.space.keys[rows]
    found = reasons(expansion.space, traits, rows, expansion.request.seed)
    if expansion.replayed:
        found = [
            own + shared[: REASONS - 1]
            for own, shared in zip(recent_doings(expansion.replayed, keys), found, strict=True)
        ]
    return {key: own or ["close to the seed overall"] for key, own in zip(keys.tolist(), found, strict=True)}


def _contributions(expansion: Expansion) -> list[Summary]:
    """What each kind of data finds by itself, and its share in the best sum of those that find anything."""
    examples = expansion.examples
    by_block: dict[str, Array] = {}
    for (block, _), part in expansion.parts.items():
        by_block[block] = by_block.get(block, 0) + part.held_out
    reaches = {block: examples.reach(scores) for block, scores in by_block.items()}
    useful = [block for block in by_block if reaches[block].beats_chance()]
    shares = dict.fromkeys(by_block, 0.0)
    if useful:
        scores = np.column_stack([by_block[block] / np.std(by_block[block]) for block in useful])
        weights = fit_weights(scores, examples.is_seed, examples.weight, np.full(len(useful), 1 / len(useful)), pull=3)
        shares |= zip(useful, weights.tolist(), strict=True)
    return [
        {
            "block": block,
            "title": ENCODERS[block].title if block in ENCODERS else "Their contacts' data",
            "share": shares[block],
            "recall_alone": reaches[block].recall(0.1),
        }
        for block in sorted(shares, key=lambda block: -shares[block])
    ]


def _map(expansion: Expansion, ranking: Ranking, listing: Listing) -> dict[str, list[list[float]]]:
    """Unnamed dots: likeness to the seed across, and the main way in which its members differ upward."""
    space = expansion.space
    examples = expansion.examples

    def some(rows: Array) -> Array:
        rows = rows[space.has_data[rows]]
        return rows[:: 1 + len(rows) // DOTS]

    dots = {
        "seed": examples.rows[examples.is_seed][:DOTS],
        "audience": some(listing.audience),
        "rest": some(listing.rest),
    }
    members = space.vectors[dots["seed"]]
    difference = factors(members - members.mean(axis=0), 1)[0][:, 0]
    across = {name: ranking.scores[rows] for name, rows in dots.items()}
    # Scored by models that never saw them, or the seed would look far tighter than it is.
    ordinary = ranking.scores[examples.rows[examples.is_background]]
    across["seed"] = np.quantile(ordinary, 1 - examples.reach(ranking.held_out).places[:DOTS])
    points = {name: np.column_stack([across[name], space.vectors[rows] @ difference]) for name, rows in dots.items()}
    everything = np.vstack(list(points.values()))
    low = everything.min(axis=0)
    span = np.maximum(np.ptp(everything, axis=0), 1e-9)
    return {name: ((xy - low) / span).round(3).tolist() for name, xy in points.items()}


def _write_groups(
    out: Path, expansion: Expansion, seed: Array, groups: dict[str, list[Array]], policy: Policy
) -> list[Summary]:
    space = expansion.space
    members = []
    described: list[Summary] = []
    for kind, rows in ((kind, rows) for kind, found in groups.items() for rows in found):
        # Against the rest of the seed where that tells something, since it is how the groups differ.
        traits = summary_of(standing_out(space, rows, policy, among=seed)) or summary_of(
            standing_out(space, rows, policy)
        )
        members.append(pl.DataFrame({"key": space.keys[rows], "group": len(described)}))
        described.append({"kind": kind, "people": len(rows), "traits": traits})
    if members:
        pl.concat(members).write_parquet(out / "groups.parquet")
        # A part of the seed is too small for its give-aways to show again. Only labels and words go by value.
        by_value = pl.when(pl.col("kind").is_in(["label", "word", "character"])).then("value")
        expansion.masked.select("block", "field", by_value).unique(maintain_order=True).write_parquet(
            out / "reads.parquet"
        )
    return described


@EXTRACT_GROUP.implement
def extract_group(out: Path, given: GroupInput) -> PeopleResult:
    """The stage that makes a seed of one of a report's groups. Its audiences leave out the `rest` of the whole seed."""
    groups = pl.read_parquet(given.expansion / "groups.parquet")
    people = groups.filter(group=given.group).select("key")
    people.write_parquet(out / "people.parquet")
    whole = pl.concat(
        [part.select("key") for part in (groups, read_people(given.seed), read_people(given.seed, "rest"))]
    )
    whole.unique().join(people, on="key", how="anti").sort("key").write_parquet(out / "rest.parquet")
    shutil.copyfile(given.expansion / "reads.parquet", out / "reads.parquet")
    return {"rows": people.height, "matched": people.height, "unmatched": 0, "columns": []}
