from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from audiences.backtests.models import Backtest
from audiences.backtests.tasks import kind_of_backtest
from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from audiences.management.output import check_writable, write_json
from workers.core.errors import BadInput


class Command(ForegroundCommand):
    help = "Hide part of a seed, and compare how well each method finds it again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("seed", type=Path)
        parser.add_argument("--after", metavar="YYYY-MM-DD", help="hide everything from this day on")
        parser.add_argument("--report", type=Path, help="also write the result as JSON")

    def handle(self, *, name: str, seed: Path, after: str | None, report: Path | None, **options: Any) -> None:
        try:
            after = after and date.fromisoformat(after).isoformat()
        except ValueError:
            raise BadInput(f"“{after}” is not a date. Write it as YYYY-MM-DD.") from None
        if report:
            check_writable(report, inputs=[seed])
        title = f"Backtest of {seed.stem}"
        arguments = {"name": seed.stem[:100], "after": after}
        job = run_now(kind_of_backtest(after), title, universe_named(name), {"seed": seed}, **arguments)
        backtest = Backtest.objects.get(job=job)
        if report:
            write_json(report, backtest.folder.summary)
        print(backtest.what_was_hidden(), end="\n\n")
        print(f"{'Found in the top':24}{'1%':>6}{'5%':>6}{'10%':>6}  Average precision")
        for result in backtest.results():
            recalls = "".join(f"{result['recall_at'][top]:6.0%}" for top in ("1%", "5%", "10%"))
            print(f"{result['title']:24}{recalls}  {result['average_precision']:.3f}")
