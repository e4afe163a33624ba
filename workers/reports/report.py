"""Put an audience's report together. docs/report.md describes each field."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

from workers.encoders import ENCODERS
from workers.expansion.blend import Ranking, fit_weights
from workers.expansion.rank import Expansion
from workers.manifest import Summary
from workers.matrices import Array, factors
from workers.reports.advice import advise, explain
from workers.reports.groups import communities, sub_groups
from workers.reports.reach import HEADLINES, beats_chance, judge, places, point_at, reach_curve
from workers.reports.traits import describe_traits, reasons, standing_out, summary_of

# More than a page previews, since some of them may opt out.
EXPLAINED = 60
DOTS = 250


def describe_seed(out: Path, expansion: Expansion, allowed: str) -> tuple[pl.DataFrame, Summary]:
    """Its traits, and the rest of what needs no ranking."""
    space = expansion.space
    seed = np.flatnonzero(expansion.request.seed & space.has_data)
    groups = {"sub_group": sub_groups(space, seed), "community": communities(space, seed)}
    described = {
        "contributions": _contributions(expansion),
        "groups": _write_groups(out, expansion, seed, groups, allowed),
    }
    return standing_out(space, seed, allowed), described


def make_report(
    expansion: Expansion, ranking: Ranking, ranked: Array, people: int, traits: pl.DataFrame, described: Summary
) -> Summary:
    """`ranked` are the eligible rows in order, and the audience is the first `people` of them."""
    space, request, explained = expansion.space, expansion.request, ranked[:EXPLAINED]
    found_at = places(ranking.held_out, expansion.examples)
    curve = reach_curve(_among_everyone(found_at, expansion))
    report = {
        "verdict": judge(found_at, curve),
        "held_out": len(found_at),
        "recall_at": {name: point_at(curve, share)["recall"] for name, share in HEADLINES.items()},
        "curve": curve,
        "seed_share": float(request.seed.mean()),
        "give_aways": expansion.give_aways,
        "scorers": {name: round(weight, 4) for name, weight in ranking.weights.items()},
        "traits": describe_traits(space, traits, ranked[:people]),
        "reasons": dict(
            zip(space.keys[explained].tolist(), reasons(space, traits, explained, request.seed), strict=True)
        ),
        "map": _map(expansion, ranking, ranked, people),
        **described,
    }
    return {**report, "explanation": explain(report), "advice": advise(report)}


def _among_everyone(found_at: Array, expansion: Expansion) -> Array:
    """Users with no data rank last, and so would the seed's members who have none."""
    has_data, request = expansion.space.has_data, expansion.request
    ranked_first = has_data[request.eligible].mean()
    unknown = round(len(found_at) * (1 / has_data[request.seed].mean() - 1))
    return np.concatenate([found_at * ranked_first, np.linspace(1, ranked_first, unknown, endpoint=False)])


def _contributions(expansion: Expansion) -> list[Summary]:
    """What each kind of data finds by itself, and its share in the best sum of those that find anything."""
    examples = expansion.examples
    by_block: dict[str, Array] = {}
    for (block, _), part in expansion.parts.items():
        by_block[block] = by_block.get(block, 0) + part.held_out
    found_at = {block: places(scores, examples) for block, scores in by_block.items()}
    useful = [block for block in by_block if beats_chance(found_at[block])]
    shares = dict.fromkeys(by_block, 0.0)
    if useful:
        scores = np.column_stack([by_block[block] / np.std(by_block[block]) for block in useful])
        weights = fit_weights(scores, examples, examples.weight, np.full(len(useful), 1 / len(useful)), pull=3)
        shares |= zip(useful, weights.tolist(), strict=True)
    return [
        {
            "block": block,
            "title": ENCODERS[block].title if block in ENCODERS else "Their contacts' data",
            "share": shares[block],
            "recall_alone": float((found_at[block] <= 0.1).mean()),
        }
        for block in sorted(shares, key=lambda block: -shares[block])
    ]


def _map(expansion: Expansion, ranking: Ranking, ranked: Array, people: int) -> dict[str, list[list[float]]]:
    """Unnamed dots: likeness to the seed across, and the main way in which its members differ upward."""
    space, examples = expansion.space, expansion.examples

    def some(rows: Array) -> Array:
        rows = rows[space.has_data[rows]]
        return rows[:: 1 + len(rows) // DOTS]

    dots = {
        "seed": examples.rows[examples.is_seed][:DOTS],
        "audience": some(ranked[:people]),
        "rest": some(ranked[people:]),
    }
    members = space.vectors[dots["seed"]]
    difference = factors(members - members.mean(axis=0), 1)[0][:, 0]
    across = {name: ranking.scores[rows] for name, rows in dots.items()}
    # Scored by models that never saw them, or the seed would look far tighter than it is.
    ordinary = ranking.scores[examples.rows[examples.is_background]]
    across["seed"] = np.quantile(ordinary, 1 - places(ranking.held_out, examples)[:DOTS])
    points = {name: np.column_stack([across[name], space.vectors[rows] @ difference]) for name, rows in dots.items()}
    everything = np.vstack(list(points.values()))
    low, span = everything.min(axis=0), np.maximum(np.ptp(everything, axis=0), 1e-9)
    return {name: ((xy - low) / span).round(3).tolist() for name, xy in points.items()}


def _write_groups(
    out: Path, expansion: Expansion, seed: Array, groups: dict[str, list[Array]], allowed: str
) -> list[Summary]:
    space, members = expansion.space, []
    described: list[Summary] = []
    for kind, rows in ((kind, rows) for kind, found in groups.items() for rows in found):
        # Against the rest of the seed where that tells something, since it is how the groups differ.
        traits = summary_of(standing_out(space, rows, allowed, among=seed)) or summary_of(
            standing_out(space, rows, allowed)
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


def extract_group(out: Path, expansion: Path, group: int) -> Summary:
    """The stage that makes a seed of one of a report's groups."""
    people = pl.read_parquet(expansion / "groups.parquet").filter(group=group).select("key")
    people.write_parquet(out / "people.parquet")
    shutil.copyfile(expansion / "reads.parquet", out / "reads.parquet")
    return {"rows": people.height, "matched": people.height, "unmatched": 0, "columns": []}
