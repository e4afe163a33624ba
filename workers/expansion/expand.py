"""The stage that ranks everyone for a seed, and reports on the result."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from workers import progress
from workers.expansion.filters import left_out
from workers.expansion.listing import Listing
from workers.expansion.rank import Expansion
from workers.expansion.request import among, make_request, read_people, read_reads
from workers.expansion.space import Space
from workers.exports.members import write_left_out, write_ranking
from workers.exports.size import Size
from workers.exports.worth import copy_worth
from workers.manifest import Summary, read_manifest
from workers.privacy.policy import Policy
from workers.replay.definition import Definition
from workers.replay.prepared import Prepared
from workers.reports.report import describe_seed, make_report


def expand(
    out: Path,
    build: Path,
    seed: Path,
    method: str,
    size: str,
    history: Path | None = None,
    exclude: Path | None = None,
    unlike: Path | None = None,
    weigh: bool = True,
    restricted: bool = False,
    policy: dict[str, Any] | None = None,
    excluded_seeds: Sequence[Path] = (),
    filters: dict[str, Any] | None = None,
    list_seed: bool = False,
) -> Summary:
    """Write the whole ranking, so that an export of any size needs no more scoring.

    With `list_seed`, the seed's own members are listed too, unless they are excluded.
    """
    space = Space.open(build)
    people = read_people(seed).drop([] if weigh else ["value"], strict=False)
    excluded, filtered = left_out([exclude, *excluded_seeds], filters)
    excluded = pl.concat([excluded, read_people(seed, "rest")])
    opposites = pl.concat([read_people(unlike).select("key"), read_people(seed, "unlike")])
    request = make_request(space.keys, people, excluded, opposites)
    unlisted = pl.concat([excluded, opposites.join(people, on="key", how="anti")])
    write_left_out(out, unlisted, None if list_seed else people)
    eligible = ~request.excluded & ~request.unlike if list_seed else request.eligible
    request = replace(
        request,
        eligible=eligible & ~among(space.keys, filtered),
        reads=read_reads(seed),
        definition=Definition.stated_by(seed),
        restricted=restricted,
    )
    # These threads fill the cores already. BLAS's own would make each of them queue for the other's turn.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as aside:
        expansion = Expansion.prepare(space, request, None if method == "cosine" else Prepared.load(history))
        described = aside.submit(describe_seed, out, expansion, Policy.of(policy))
        ranking = expansion.rank(method)
        listing = Listing.of(expansion, ranking.scores, Size.parse(size))
        keys = space.keys[listing.rows]
        written = aside.submit(write_ranking, out, keys, listing.scores)
        worth = aside.submit(copy_worth, out, history, keys)
        progress.report(0.8)
        report = make_report(expansion, ranking, listing, *described.result(), Policy.of(policy))
        written.result()
    (out / "report.json").write_text(json.dumps(report, allow_nan=False))
    goes_by_likeness = not expansion.replayed or expansion.replayed.needs_blend
    return {
        "ranked": len(keys),
        "excluded": int((~request.eligible & ~request.seed).sum()),
        "exclude_match": exclude and read_manifest(exclude),
        "unlike_match": unlike and read_manifest(unlike),
        "weighed": "value" in people.columns and goes_by_likeness,
        "verdict": report["verdict"],
        "worth": worth.result(),
    }
