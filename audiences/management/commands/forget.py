import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from workers.core.errors import BadInput
from workers.privacy.named import NamedUsers
from workers.universe.identity import Identity

MAX_SHOWN = 20


class Command(ForegroundCommand):
    help = "Erase people from a universe, for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "people",
            nargs="+",
            metavar="PERSON",
            help="a user id, e-mail or phone; - reads one from each line of input",
        )
        parser.add_argument(
            "--confirm",
            type=int,
            default=0,
            metavar="USERS",
            help="how many to erase, where one reaches several people",
        )

    def handle(self, *, name: str, people: list[str], confirm: int, **options: Any) -> None:
        universe = universe_named(name)
        lines = sys.stdin.read().splitlines() if people == ["-"] else people
        named = NamedUsers.by(lines, Identity.read(universe.identity.path))
        if len(named.ambiguous_lines) and named.count != confirm:
            _print_ambiguous_lines(named)
            raise BadInput(
                f"These may be different people, so nothing was erased. To erase all, add --confirm {named.count}."
            )
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "people.txt")
            file.write_text("\n".join(lines), "utf-8")
            job = run_now("forget", f"Forget people in {name}", universe, {"people": file}, confirmed=confirm)
        print(job.outcome)


def _print_ambiguous_lines(named: NamedUsers) -> None:
    for line in named.ambiguous_lines.head(MAX_SHOWN):
        ids = named.users.filter(line=line)["user_id"]
        first = ", ".join(ids.head(MAX_SHOWN)) + (", …" if len(ids) > MAX_SHOWN else "")
        print(f"Person {line} reaches {len(ids):,} users: {first}")
