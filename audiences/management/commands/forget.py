import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from audiences.management.foreground import ForegroundCommand, run_now, universe_named


class Command(ForegroundCommand):
    help = "Erase people from a universe, for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("people", nargs="+", metavar="PERSON", help="a user id, e-mail or phone")

    def handle(self, *, name: str, people: list[str], **options: Any) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=settings.SCRATCH) as file:
            print(*people, sep="\n", file=file, flush=True)
            print(
                run_now("forget", f"Forget people in {name}", universe_named(name), {"people": Path(file.name)}).outcome
            )
