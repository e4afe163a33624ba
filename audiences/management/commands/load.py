from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from audiences.models import Universe
from audiences.universes.models import check_name


class Command(ForegroundCommand):
    help = "Load a folder or zip of tables as a new version of a universe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("source", type=Path, metavar="DIR", help="a folder, a zip, or one table")
        parser.add_argument("--keep-others", action="store_true", help="keep the last version's other tables")
        parser.add_argument("--dates", choices=["day-first", "month-first"], default="", help="how to read 01/02/2026")
        parser.add_argument("--decimal", choices=["point", "comma"], default="", help="the decimal mark")

    def handle(self, *, name: str, source: Path, keep_others: bool, dates: str, decimal: str, **options: Any) -> None:
        check_name(name)
        spelling = {"dates": dates, "decimal": {"point": ".", "comma": ","}.get(decimal, "")}
        existing = Universe.objects.filter(name=name).first()
        run_now(
            "load", f"Load {name}", existing, {"tables": source}, name=name, keep_others=keep_others, spelling=spelling
        )
        version = universe_named(name).latest_version
        summary = version.folder.summary
        print(
            f"Loaded {name}, version {version.number}: {summary['users']:,} users, {summary['opted_out']:,} opted out"
        )
        for table, read in summary["tables"].items():
            print(f"  {table}: {read['rows']:,} rows")
            for column in read["left_out"]:
                print(f"    left out {column['name']}: {column['why']}")
            for note in read["notes"]:
                print(f"    {note}")
            if unknown := [event["name"] for event in read.get("events", ()) if not event["known"]]:
                print(f"    unknown event names, taken as interest: {', '.join(unknown)}")
        if summary["passed_over"]:
            print(f"  not a table's name, so not read: {', '.join(summary['passed_over'])}")
