from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand
from audiences.upkeep.backups.backup import back_up
from workers.core.wording import counted


class Command(ForegroundCommand):
    help = "Write all records and files to a new folder. The site can go on running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *, folder: Path, **options: Any) -> None:
        written = back_up(folder.resolve())
        print(f"Backed up {counted(written['universes'], 'universe')} to {folder}: {written['bytes'] / 1e6:,.1f} MB")
