"""The stage that ranks everyone for a seed, and reports on the result."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits

from workers.core import progress
from workers.core.manifest import read_manifest
from workers.expansion.filters import left_out
from workers.expansion.listing import Listing
from workers.expansion.rank import Expansion
from workers.expansion.report.report import describe_seed, make_report
from workers.expansion.request import among, make_request, read_people, read_reads
from workers.expansion.stages import EXPAND, ExpandInput, ExpandResult
from workers.exports.members import write_left_out, write_ranking
from workers.exports.size import Size
from workers.exports.worth import copy_worth
from workers.fusion.space import Space
from workers.history.definition import Definition
from workers.replay.prepared import Prepared


@EXPAND.implement
def expand(out: Path, given: ExpandInput) -> ExpandResult:
    """Write the whole ranking, so that an export of any size needs no more scoring."""
    space = Space.open(given.build)
    people = read_people(given.seed).drop([] if given.weigh else ["value"], strict=False)
    excluded, filtered = left_out(given.listed)
    excluded = pl.concat([excluded, read_people(given.seed, "rest")])
    opposites = pl.concat([read_people(given.unlike).select("key"), read_people(given.seed, "unlike")])
    request = make_request(space.keys, people, excluded, opposites)
    unlisted = pl.concat([excluded, opposites.join(people, on="key", how="anti")])
    write_left_out(out, unlisted, None if given.list_seed else people)
    eligible = ~request.excluded & ~request.unlike if given.list_seed else request.eligible
    request = replace(
        request,
        eligible=eligible & ~among(space.keys, filtered),
        reads=read_reads(given.seed),
        definition=Definition.stated_by(given.seed),
        restricted=given.restricted,
    )
    # These threads fill the cores already. BLAS's own would make each of them queue for the other's turn.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as aside:
        expansion = Expansion.prepare(
            space, request, None if given.method == "cosine" else Prepared.load(given.history)
        )
        described = aside.submit(describe_seed, out, expansion, given.policy)
        ranking = expansion.rank(given.method)
        listing = Listing.of(expansion, ranking.scores, Size.parse(given.listed.size))
        keys = space.keys[listing.rows]
        written = aside.submit(write_ranking, out, keys, listing.scores)
        worth = aside.submit(copy_worth, out, given.history, keys)
        progress.report(0.8)
        report = make_report(expansion, ranking, listing, *described.result(), given.policy)
        written.result()
    (out / "report.json").write_text(json.dumps(report, allow_nan=False))
    goes_by_likeness = not expansion.replayed or expansion.replayed.needs_blend
    return {
        "ranked": len(keys),
        "excluded": int((~request.eligible & ~request.seed).sum()),
        "exclude_match": read_manifest(given.listed.exclude) if given.listed.exclude else None,
        "unlike_match": read_manifest(given.unlike) if given.unlike else None,
        "weighed": "value" in people.columns and goes_by_likeness,
        "verdict": report["verdict"],
        "worth": worth.result(),
    }
