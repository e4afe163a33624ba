"""The silhouette that a report's sub-groups are chosen by, beside scikit-learn's.

usage: python benchmarks/expansion_libraries.py

A cosine expansion loads scikit-learn for nothing else, so its import counts. Times are CPU seconds.
"""

import importlib
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from workers.core.matrices import unit_rows
from workers.expansion.report.groups import MAX_GROUPS, SAMPLED_MEMBERS, mean_silhouette


def timed(function):
    start = time.process_time()
    result = function()
    return result, time.process_time() - start


def main():
    # Whatever an expansion imports anyway is not charged to scikit-learn.
    importlib.import_module("workers.expansion.expand")
    rng = np.random.default_rng(0)
    vectors = unit_rows(rng.normal(size=(SAMPLED_MEMBERS, 128)))
    distances = (1 - vectors @ vectors.T).clip(min=0)
    np.fill_diagonal(distances, 0)
    clusterings = [rng.integers(count, size=SAMPLED_MEMBERS) for count in range(2, MAX_GROUPS + 1)]

    ours, our_seconds = timed(lambda: [mean_silhouette(distances, labels) for labels in clusterings])
    metrics, import_seconds = timed(lambda: importlib.import_module("sklearn.metrics"))
    theirs, their_seconds = timed(
        lambda: [metrics.silhouette_score(distances, labels, metric="precomputed") for labels in clusterings]
    )
    print(f"ours: {our_seconds:.3f} s")
    print(f"scikit-learn: {their_seconds:.3f} s, and {import_seconds:.3f} s to import")
    print(f"largest difference: {np.abs(np.subtract(ours, theirs)).max():.1e}")


if __name__ == "__main__":
    main()
