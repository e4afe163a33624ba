"""Time to forget 10,000 people and then 100,000, of 300,000 made-up users, beside a load of them.

usage: python benchmarks/forgetting.py

Every figure is a whole command, in a home of its own.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from product import MANAGE, command
from reading import seconds

USERS = 300_000


def write_tables(folder):
    number = pl.int_range(USERS, eager=True).cast(pl.String)
    phone = "+1415" + (pl.int_range(USERS, eager=True) + 2_000_000).cast(pl.String)
    users = pl.DataFrame({"user_id": "user" + number, "email": "user." + number + "@example.com", "phone": phone})
    users.write_csv(folder / "users.csv")
    text = (
        pl.when(pl.int_range(pl.len()) % 100 == 0).then("ring " + pl.col("phone").reverse()).otherwise(pl.lit("hello"))
    )
    users.select("user_id", text=text).write_csv(folder / "posts.csv")
    return users["email"]


def measure(people):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LOOKALIKE_HOME"] = str(Path(scratch, "home"))
        (tables := Path(scratch, "tables")).mkdir()
        emails = write_tables(tables)
        loading = seconds(command, "load", "shop", tables)
        forget = [sys.executable, MANAGE, "forget", "shop", "-"]
        lines = "\n".join(emails.head(people)).encode()
        return loading, seconds(subprocess.run, forget, input=lines, stdout=sys.stderr, check=True)


if __name__ == "__main__":
    print("| People | Forget | The load |\n|---|---|---|")
    for people in (10_000, 100_000):
        loading, forgetting = measure(people)
        print(f"| {people:,} | {forgetting:.1f} s | {loading:.1f} s |")
