"""Quality beside the peers, and what each block and scorer adds, for the likeness tables in docs/reference/quality.md.

usage: python benchmarks/quality.py FOLDER [NAME ...] [--home DIR]

FOLDER holds a folder per benchmark, each with:
  universe/    its tables
  tasks.json   {"audiences": {name: [ids]}, "tasks": [{"audience": name, "seed": [ids], "exclude": [ids]}]}
  peers.json   {peer: {task: average precision}}

Universes are loaded and built by the product's commands, unless the home has them already.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, mean

import django
import numpy as np
import polars as pl
from product import command, expand

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from workers.core.matrices import whiten  # noqa: E402
from workers.core.reach import average_precision  # noqa: E402
from workers.expansion.blend import combine, validate_scorers  # noqa: E402
from workers.expansion.rank import Expansion  # noqa: E402
from workers.expansion.request import make_request  # noqa: E402
from workers.expansion.scorers import SCORERS, centroid  # noqa: E402
from workers.fusion.space import WHITENING_DAMPING, Space  # noqa: E402
from workers.universe.identity import read_identity  # noqa: E402


def built(folder):
    from audiences.universes.models import Universe

    if not Universe.objects.filter(name=folder.name).exclude(build=None).exists():
        command("load", folder.name, folder / "universe")
        command("build", folder.name)
    universe = Universe.objects.get(name=folder.name)
    return Space.open(universe.build.folder.path), read_identity(universe.identity.path)


def variants(expansion, whitened):
    """Scores by the two methods, by each scorer and block alone, and by the blend without each scorer."""
    space = expansion.space
    examples = expansion.examples
    scorers = validate_scorers(space, examples)
    yield "blend", combine(scorers, expansion.parts, examples, expansion.request.eligible).scores
    yield "cosine method", expansion.rank("cosine").scores
    for name, scorer in scorers.items():
        yield f"alone {name}", scorer.model.by_fold(np.arange(space.users)).mean(axis=1)
        others = {other: checked for other, checked in scorers.items() if other != name}
        yield f"without {name}", combine(others, expansion.parts, examples, expansion.request.eligible).scores
    blocks = dict.fromkeys(block for block, _ in space.parts)
    for block in blocks:
        yield f"alone {block}", summed(expansion, [block], whitened)
        if len(blocks) > 1:
            yield f"without {block}", summed(expansion, [other for other in blocks if other != block], whitened)
    yield "blocks", summed(expansion, blocks, whitened)


def summed(expansion, blocks, whitened):
    """The whitened cosine on these blocks only. `whitened` caches the vectors for the next task."""
    space = expansion.space
    examples = expansion.examples
    key = tuple(blocks)
    if key not in whitened:
        everyone = np.arange(space.users)
        parts = [part[everyone] for (block, _), part in space.parts.items() if block in key]
        whitened[key] = whiten(np.hstack(parts), WHITENING_DAMPING)
    return centroid(whitened[key], examples).everyone()


def measure(folder):
    space, identity = built(folder)
    spec = json.loads((folder / "tasks.json").read_text())
    figures = defaultdict(list)
    whitened = {}

    def people(ids):
        return identity.filter(pl.col("user_id").is_in(ids)).select("key")

    for task in spec["tasks"]:
        request = make_request(space.keys, people(task["seed"]), people(task.get("exclude", [])))
        wanted = np.isin(space.keys, people(spec["audiences"][task["audience"]])["key"])
        expansion = Expansion.prepare(space, request)
        figures["chance"].append(wanted[request.eligible].mean())
        ranked, _ = expand(folder.name, task["seed"], task.get("exclude", []))
        figures["default"].append(average_precision(ranked.is_in(spec["audiences"][task["audience"]]).to_numpy()))
        for name, scores in variants(expansion, {} if expansion.give_aways else whitened):
            figures[name].append(average_precision(wanted[expansion.in_order(scores)[0]]))
    peers = {peer: mean(tasks.values()) for peer, tasks in json.loads((folder / "peers.json").read_text()).items()}
    whole = {name: mean(values) for name, values in figures.items() if len(values) == len(spec["tasks"])}
    return {**whole, "peer": max(peers.values()), "peer name": max(peers, key=peers.get), "users": space.users}


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print()


def mean_ratio(numerator, denominator, results):
    return geometric_mean(result[numerator] / result[denominator] for result in results)


def print_methods(results):
    """Each method's average precision beside the best peer's."""
    rows = []
    for name, result in results.items():
        rows.append(
            [
                name,
                f"{result['users']:,}",
                f"{result['chance']:.3f}",
                f"{result['peer']:.3f} ({result['peer name']})",
                f"{result['cosine method']:.3f}",
                f"{result['default']:.3f}",
                f"{result['default'] / result['peer']:.2f}",
            ]
        )
    means = [
        f"{mean_ratio(method, 'peer', results.values()):.2f} of the peer" for method in ("cosine method", "default")
    ]
    rows.append(["Geometric mean", "", "", "", *means, ""])
    print_table(["Benchmark", "Users", "Chance", "Best peer", "Cosine", "Default", "Default / peer"], rows)


def print_ablations(results):
    """What each block and scorer finds alone, and what it adds to the others."""
    keys = [key for result in results.values() for key in result]
    names = dict.fromkeys(key.removeprefix("alone ") for key in keys if key.startswith("alone "))
    rows = []
    for name in sorted(names, key=lambda name: name in SCORERS):
        if name in SCORERS:
            title = f"Scorer: {SCORERS[name].title}"
            whole = "blend"
        else:
            title = f"Block: {name}"
            whole = "blocks"
        having = [result for result in results.values() if f"alone {name}" in result]
        compared = [result for result in having if f"without {name}" in result]
        gain = f"{mean_ratio(whole, f'without {name}', compared) - 1:+.1%}" if compared else "–"
        alone = mean_ratio(f"alone {name}", "peer", having)
        rows.append([title, str(len(having)), f"{alone:.2f}", gain])
    print_table(["Part", "Benchmarks", "Alone / peer", "Adds"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    names = options.names or sorted(path.parent.name for path in options.folder.glob("*/tasks.json"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(LOOKALIKE_HOME=str(options.home or scratch), DJANGO_SETTINGS_MODULE="lookalike.settings")
        django.setup()
        from lookalike.schema import ensure_schema

        ensure_schema()
        results = {name: measure(options.folder / name) for name in names}
    print_methods(results)
    print_ablations(results)


if __name__ == "__main__":
    main()
