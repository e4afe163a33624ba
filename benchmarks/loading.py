"""Time to load two orders exports of a million lines, beside polars.read_csv and any other checkouts that are named.

usage: python benchmarks/loading.py [CHECKOUT ...]

The files are made up. Each load is a new process, timed after its imports, and the best of three counts.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from reading import seconds, write_files

LINES = 1_000_000
HERE = Path(__file__).resolve().parent.parent
LOAD = """
import pathlib, sys, tempfile, time
from workers.universe.load import load_universe
from workers.universe.stages import LoadInput
with tempfile.TemporaryDirectory() as out:
    started = time.perf_counter()
    load_universe(pathlib.Path(out), LoadInput(pathlib.Path(sys.argv[1])))
    print(time.perf_counter() - started)
"""


def write_shopify_export(path):
    """As Shopify writes it, with an order's own details on its first line alone."""
    rng = np.random.default_rng(0)
    order = np.sort(rng.integers(0, LINES // 2, LINES))
    item = rng.integers(0, 5000, LINES)
    lines = pl.DataFrame(
        {
            "order": order,
            "customer": rng.integers(0, LINES // 5, LINES // 2)[order],
            "item": item,
            "price": rng.lognormal(3, 1, 5000).round(2)[item],
            "quantity": rng.integers(1, 4, LINES),
        }
    )
    time = (pl.datetime(2025, 1, 1) + pl.duration(minutes="order")).dt.strftime("%F %T -0500")
    subtotal = (pl.col("quantity") * pl.col("price")).sum().over("order").round(2)
    on_each_line = {
        "Name": pl.format("#{}", "order"),
        "Email": pl.format("customer.{}@example.com", "customer"),
        "Created at": time,
        "Lineitem quantity": "quantity",
        "Lineitem name": pl.format("Thing {}", "item"),
        "Lineitem price": "price",
        "Lineitem sku": pl.format("S{}", "item"),
    }
    on_the_first = {
        "Financial Status": pl.lit("paid"),
        "Paid at": time,
        "Fulfillment Status": pl.lit("fulfilled"),
        "Accepts Marketing": pl.when(pl.col("customer") % 5 == 0).then(pl.lit("no")).otherwise(pl.lit("yes")),
        "Currency": pl.lit("USD"),
        "Subtotal": subtotal,
        "Shipping": 5,
        "Total": subtotal + 5,
        **dict.fromkeys(("Taxes", "Discount Amount", "Refunded Amount"), 0),
        "Billing City": pl.format("City {}", pl.col("customer") % 300),
        "Billing Country": pl.lit("US"),
        "Billing Phone": pl.format("+1415{}", pl.col("customer") + 2_000_000),
    }
    is_first = pl.col("order").is_first_distinct()
    details = {header: pl.when(is_first).then(cell) for header, cell in on_the_first.items()}
    lines.select(**on_each_line, **details).write_csv(path)


def load_seconds(checkout, file):
    command = [sys.executable, "-c", LOAD, file]
    return min(float(subprocess.check_output(command, cwd=checkout)) for _ in range(3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch) / "orders.csv", Path(scratch) / "orders_export.csv"]
        write_files(Path(scratch), LINES)
        write_shopify_export(files[1])
        print("| | 5 columns | Shopify's layout, 21 columns |\n|---|---|---|")
        for checkout in [HERE, *sys.argv[1:]]:
            print(f"| {checkout} |", *(f"{load_seconds(checkout, file):.2f} s |" for file in files))
        print("| `polars.read_csv` |", *(f"{seconds(pl.read_csv, file):.2f} s |" for file in files))
