"""Time to match a seed and to load an orders export, at one size and at ten times that, beside polars.read_csv.

usage: python benchmarks/reading.py [ROWS]

The files are made up. The peer only splits a clean file into cells, so it is a floor rather than a rival.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from workers.reading.limits import MIN_SEED
from workers.seeds.stages import MATCH_LIST, MatchInput
from workers.universe.stages import LOAD, LoadInput

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))


def write_files(folder, rows):
    rng = np.random.default_rng(0)

    def numbers_below(top):
        return pl.Series(rng.integers(1, top, rows)).cast(pl.String)

    customer = numbers_below(rows // 5)
    day = numbers_below(29)
    item = numbers_below(5000)
    orders = {
        "Email": "customer." + customer + "@example.com",
        "Order date": day + "/03/2026 10:00",
        "SKU": "S" + item,
        "Quantity": rng.integers(1, 4, rows),
        "Price": rng.lognormal(3, 1, rows).round(2),
    }
    pl.DataFrame(orders).write_csv(folder / "orders.csv")
    pl.DataFrame({"Email": orders["Email"], "Total Spent": orders["Price"]}).write_csv(folder / "seed.csv")


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def measure(rows):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_files(folder, rows)
        version = Path(tempfile.mkdtemp(dir=folder))
        seed = Path(tempfile.mkdtemp(dir=folder))
        loading = LoadInput(folder / "orders.csv")
        matching = MatchInput(folder / "seed.csv", version / "identity", at_least=MIN_SEED)
        return {
            "Load an orders export": seconds(LOAD.run, version, loading),
            "Match a seed": seconds(MATCH_LIST.run, seed, matching),
            "`polars.read_csv` of the orders": seconds(pl.read_csv, folder / "orders.csv"),
        }


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 200_000
    measure(1000)  # Imports are not what is measured.
    small = measure(rows)
    large = measure(10 * rows)
    print(f"| | {rows:,} rows | {10 * rows:,} rows | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.2f} s | {large[name]:.2f} s | {large[name] / small[name]:.1f} |")
