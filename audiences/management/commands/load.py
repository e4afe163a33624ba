from argparse import ArgumentParser
from collections.abc import Collection
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from audiences.models import Universe, Version
from audiences.universes.models import check_name, checked_country
from workers.errors import BadInput
from workers.reading import bucket
from workers.reading.consent import MEANINGS
from workers.reading.layout import plain_name
from workers.reading.mapping import FIELDS


class Command(ForegroundCommand):
    help = "Load a folder or zip of tables, or an orders export, as a new version of a universe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("source", metavar="DIR", help="a folder, a zip or one file, here or at s3://bucket/prefix")
        modes = parser.add_mutually_exclusive_group()
        for flag, mode, about in (
            ("--keep-others", "keep", "keep the last version's other tables"),
            ("--append", "append", "add these rows to the last version's, without duplicates"),
        ):
            modes.add_argument(flag, dest="mode", action="store_const", const=mode, default="replace", help=about)
        parser.add_argument("--approve", action="store_true", help="load it even if it is far smaller than the last")
        saved = parser.add_argument_group("saved for later loads")
        saved.add_argument("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2026")
        saved.add_argument("--decimal", choices=["point", "comma"], help="the decimal mark")
        saved.add_argument("--country", help="of local phone numbers, such as GB")
        saved.add_argument("--map", action="append", default=[], metavar="FIELD=COLUMN", help=", ".join(FIELDS))
        saved.add_argument("--consent", action="append", default=[], metavar="COLUMN=MEANING", help=", ".join(MEANINGS))

    def handle(self, *, name: str, source: str, mode: str, approve: bool, **options: Any) -> None:
        check_name(name)
        mapping, consent = (dict(pair.partition("=")[::2] for pair in options[flag]) for flag in ("map", "consent"))
        check_among(mapping.keys(), FIELDS, "--map")
        check_among(consent.values(), MEANINGS, "--consent")
        answers = {
            "dates": options["dates"],
            "decimal": {"point": ".", "comma": ","}.get(options["decimal"]),
            "country": checked_country(options["country"] or ""),
            "mapping": mapping,
            "consent": {plain_name(column): meaning for column, meaning in consent.items()},
        }
        recipe = {key: value for key, value in answers.items() if value}
        existing = Universe.objects.filter(name=name).first()
        run_now(
            "load",
            f"Load {name}",
            existing,
            {"tables": source if source.startswith(bucket.SCHEME) else Path(source)},
            name=name,
            mode=mode,
            approved=approve,
            recipe=recipe,
        )
        tell(universe_named(name).latest_version)


def check_among(given: Collection[str], allowed: Collection[str], flag: str) -> None:
    if unknown := [word for word in given if word not in allowed]:
        raise BadInput(f"{flag} does not know “{unknown[0]}”. Choose from: {', '.join(allowed)}.")


def tell(version: Version) -> None:
    summary = version.folder.summary
    print(f"Loaded {version}: {summary['users']:,} users, {summary['opted_out']:,} opted out")
    for table, read in summary["tables"].items():
        print(f"  {table}: {read['rows']:,} rows")
        for why in dict.fromkeys(column["why"] for column in read["left_out"]):
            print(f"    left out {', '.join(c['name'] for c in read['left_out'] if c['why'] == why)}: {why}")
        for note in read["notes"]:
            print(f"    {note}")
        if unknown := [event["name"] for event in read.get("events", ()) if not event["known"]]:
            print(f"    unknown event names, taken as interest until changed: {', '.join(unknown)}")
    if summary["passed_over"]:
        print(f"  not a table's name, so not read: {', '.join(summary['passed_over'])}")
