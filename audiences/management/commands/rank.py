from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import polars as pl

from audiences.core.audit import audit
from audiences.management.foreground import ForegroundCommand, handed_back, universe_named
from audiences.management.output import check_writable, write_whole
from workers.clicks import TITLES
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.core.wording import counted
from workers.exports.formats import render_csv


class Command(ForegroundCommand):
    help = "Write the candidates in their order, each with its chance of a click."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("candidates", type=Path, help="user_id, item_id, and perhaps timestamp and context_…")
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument("--model", choices=TITLES, help="its latest ranker, in place of the one that serves")
        parser.add_argument("--mix", action="append", default=[], metavar="OUTCOME=WEIGHT", help="as in like=2")

    def handle(
        self, *, name: str, candidates: Path, out: Path, model: str | None, mix: list[str], **options: Any
    ) -> None:
        check_writable(out, inputs=[candidates])
        try:
            weights = {task: float(weight) for task, weight in (pair.split("=") for pair in mix)}
        except ValueError:
            raise BadInput("Write --mix as an outcome and a weight, as in --mix click=1 --mix like=2.") from None
        files = {"candidates": candidates}
        with handed_back(
            "rank", f"Rank {candidates.stem}", universe_named(name), files, model=model, mix=weights
        ) as result:
            write_whole(out, render_csv(pl.read_parquet(result / "scores.parquet")))
            done = read_manifest(result)
        audit(None, "exported", f"scores for {counted(done['rows'], 'candidate')}", name)
        print(f"Wrote {counted(done['rows'], 'score')} to {out}")
        print(f"  {counted(done['unknown_users'], 'row')} of unknown users, {done['unknown_items']:,} of unknown items")
        if done["lacking"]:
            print(f"  the ranker would do better with: {', '.join(done['lacking'])}")
