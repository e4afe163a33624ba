from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named


class Command(ForegroundCommand):
    help = "Keep a list of people out of every export, with no rebuild."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file", type=Path, help="user ids, e-mails or phones")
        parser.add_argument("--reverse", action="store_true", help="these people have opted back in")

    def handle(self, *, name: str, file: Path, reverse: bool, **options: Any) -> None:
        job = run_now("opt-out", f"Opt-outs in {name}", universe_named(name), {"people": file}, reverse=reverse)
        print(job.outcome)
