"""The stage that ranks everyone by their likeness to a seed, and reports on the result."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from workers import progress
from workers.expansion.filters import filtered_out
from workers.expansion.rank import Expansion, make_request, read_people, read_reads
from workers.expansion.space import Space
from workers.exports.members import write_ranking
from workers.exports.size import Size
from workers.manifest import Summary, read_manifest
from workers.reports.report import describe_seed, make_report


def expand(
    out: Path,
    build: Path,
    seed: Path,
    method: str,
    size: str,
    exclude: Path | None = None,
    unlike: Path | None = None,
    weigh: bool = True,
    restricted: bool = False,
    allow_sensitive: str = "",
    excluded_seeds: Sequence[Path] = (),
    filters: dict[str, Any] | None = None,
) -> Summary:
    """Write the whole ranking, so that an export of any size needs no more scoring."""
    space, people = Space.open(build), read_people(seed)
    opposites = pl.concat([read_people(unlike).select("key"), read_people(seed, "unlike")])
    left_out = [read_people(folder).select("key") for folder in (exclude, *excluded_seeds)]
    left_out += [filtered_out(**filters)] if filters else []
    request = make_request(
        space, people if weigh else people.select("key"), pl.concat(left_out), opposites, read_reads(seed)
    )
    request = replace(request, restricted=restricted)
    expansion = Expansion.prepare(space, request)
    # These threads fill the cores already. BLAS's own would make each of them queue for the other's turn.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as aside:
        described = aside.submit(describe_seed, out, expansion, allow_sensitive)
        ranking = expansion.rank(method)
        rows, scores = expansion.in_order(ranking.scores)
        written = aside.submit(write_ranking, out, space.keys[rows], scores)
        progress.report(0.8)
        report = make_report(expansion, ranking, rows, Size.parse(size).of(len(rows)), *described.result())
        written.result()
    (out / "report.json").write_text(json.dumps(report, allow_nan=False))
    return {
        "ranked": len(rows),
        "excluded": int((~request.eligible & ~request.seed).sum()),
        "exclude_match": exclude and read_manifest(exclude),
        "unlike_match": unlike and read_manifest(unlike),
        "weighed": weigh and "value" in people.columns,
        "verdict": report["verdict"],
    }
