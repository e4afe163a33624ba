"""The product's commands as a benchmark runs them, in the home that LOOKALIKE_HOME names."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

MANAGE = Path(__file__).resolve().parent.parent / "manage.py"


def command(*arguments):
    subprocess.run([sys.executable, MANAGE, *map(str, arguments)], check=True, stdout=sys.stderr)


def read_list(path):
    return pl.read_csv(path, schema_overrides={"user_id": pl.String})


def expand(universe, seed, exclude=()):
    """Everyone else, best first, and the report."""
    with tempfile.TemporaryDirectory() as scratch:
        seed_file, exclude_file, out, report = (Path(scratch) / name for name in ("seed", "exclude", "out", "report"))
        pl.DataFrame({"user_id": seed}).write_csv(seed_file)
        options = ["--size", "100%", "--out", out, "--report", report]
        if exclude:
            pl.DataFrame({"user_id": exclude}).write_csv(exclude_file)
            options += ["--exclude", exclude_file]
        command("expand", universe, seed_file, *options)
        return read_list(out)["user_id"], json.loads(report.read_text())
