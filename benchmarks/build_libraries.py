"""The hand-written numerics of builds and expansions, beside the libraries that could replace them.

usage: python benchmarks/build_libraries.py [USERS]

USERS, by default 100,000, is the size of the made-up social graph. Times are CPU seconds. "Variance" is the share of
the matrix's squared norm that the singular vectors capture. An expansion is one short process, so there an import
counts in full.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import svds
from sklearn.utils.extmath import randomized_svd

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from workers.core.matrices import DENSE_SAMPLE, randomised_svd, sparse_from_entries, tfidf

LINKS_PER_USER = 10
ITEMS_PER_USER = 20
ITEMS = 20_000
COMMUNITIES = 50


def timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def import_seconds(module):
    """What importing it adds to a new process that has numpy and scipy.sparse."""
    code = f"import time, scipy.sparse; t = time.process_time(); import {module}; print(time.process_time() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def made_up_matrix(rows, columns, per_row):
    """Each row picks columns of its own community, the first ones most often."""
    rng = np.random.default_rng(0)
    row = np.repeat(np.arange(rows), per_row)
    rank = (rng.random(len(row)) ** 2 * (columns // COMMUNITIES)).astype(int)
    return sparse_from_entries(row, rank * COMMUNITIES + row % COMMUNITIES, 1, (rows, columns))


def svd_ours(matrix, width, rounds):
    return randomised_svd(matrix, width, rounds)[0]


def svd_scikit_learn(matrix, width, rounds):
    # Its first and last products add up to one more power iteration.
    return randomized_svd(matrix, width, n_iter=rounds - 1, random_state=0)[2].T


def svd_scipy(matrix, width, rounds):
    return svds(matrix, width, tol=0.1, rng=0)[2].T


def compare_svd(title, matrix, width, rounds, candidates):
    for function in candidates:
        seconds, basis = timed(function, matrix, width, rounds)
        variance = np.square(matrix @ basis).sum(dtype=np.float64) / (matrix * matrix).sum(dtype=np.float64)
        print(f"| {title} | {function.__name__} | {seconds:.2f} | {variance:.4f} |", flush=True)


def main(users):
    print("| Work | By | CPU seconds | Variance |\n|---|---|---|---|")
    for module in ("sklearn.utils.extmath", "scipy.sparse.linalg"):
        print(f"| Import | {module} | {import_seconds(module):.2f} | |")
    items = tfidf(made_up_matrix(DENSE_SAMPLE, ITEMS, ITEMS_PER_USER))
    compare_svd("Expansion: a block without its give-aways", items, 128, 2, [svd_ours, svd_scikit_learn, svd_scipy])
    items = tfidf(made_up_matrix(users, ITEMS, ITEMS_PER_USER))
    compare_svd("Build: behaviour", items, 64, 4, [svd_ours, svd_scikit_learn])
    links = made_up_matrix(users, users, LINKS_PER_USER)
    compare_svd("Build: social graph", (links + links.T).tocsr(), 128, 6, [svd_ours, svd_scikit_learn])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
