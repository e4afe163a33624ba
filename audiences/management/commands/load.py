from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from audiences.management.output import check_writable, write_json
from audiences.universes.models import Universe, Version, check_name, checked_country
from workers.core.manifest import Summary
from workers.reading import bucket
from workers.reading.answers import ALL_MEANINGS, CONSENT_ROLES, parse_answers
from workers.reading.roles import ROLES, ROLES_OF


class Command(ForegroundCommand):
    help = "Load exports, or a folder or zip of tables, as a new version of a universe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("source", metavar="DIR", help="a folder, a zip or one file, here or at s3://bucket/prefix")
        modes = parser.add_mutually_exclusive_group()
        for flag, mode, about in (
            ("--keep-others", "keep", "keep the last version's other tables"),
            ("--append", "append", "add these rows to the last version's, without duplicates"),
        ):
            modes.add_argument(flag, dest="mode", action="store_const", const=mode, default="replace", help=about)
        parser.add_argument("--approve", action="store_true", help="load it even if it is far smaller or drops history")
        parser.add_argument("--report", type=Path, help="also write the receipt as JSON")
        saved = parser.add_argument_group("saved for later loads")
        saved.add_argument("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2026")
        saved.add_argument("--decimal", choices=["point", "comma"], help="the decimal mark")
        saved.add_argument("--country", help="of local phone numbers, such as GB")
        for flag, form, choices in (
            ("--map", "[TABLE.]ROLE=COLUMN", ROLES),
            ("--consent", "COLUMN=ROLE", CONSENT_ROLES),
            ("--value", "COLUMN:VALUE=MEANING", [*ALL_MEANINGS, "or a currency's rate"]),
            ("--table", "FILE=TABLE", ROLES_OF),
        ):
            saved.add_argument(flag, action="append", default=[], metavar=form, help=", ".join(choices))
        saved.add_argument("--unrelated", action="store_true", help="load files even if they share nobody")

    def handle(self, *, name: str, source: str, mode: str, approve: bool, report: Path | None, **options: Any) -> None:
        check_name(name)
        tables = source if source.startswith(bucket.SCHEME) else Path(source)
        if report:
            check_writable(report, inputs=[tables] if isinstance(tables, Path) else [])
        existing = Universe.objects.filter(name=name).first()
        arguments = {"name": name, "mode": mode, "approved": approve, "recipe": _answers(options)}
        run_now("load", f"Load {name}", existing, {"tables": tables}, **arguments)
        version = universe_named(name).latest_version
        if report:
            write_json(report, version.folder.summary["receipt"])
        _print_summary(version)


def _answers(options: dict[str, Any]) -> dict[str, Any]:
    """The options that say how files are read, as answers for a `Recipe`."""
    # A header or a value may hold an equals sign, and a role or a meaning never does.
    roles = [_split_at_first_equals(pair) for pair in options["map"]]
    consent = [_split_at_last_equals(pair) for pair in options["consent"]]
    values = [_split_at_last_equals(pair) for pair in options["value"]]
    tables = [_split_at_last_equals(pair) for pair in options["table"]]
    spellings = {
        "dates": options["dates"],
        "decimal": {"point": ".", "comma": ","}.get(options["decimal"]),
        "country": checked_country(options["country"] or ""),
        "unrelated": options["unrelated"],
    }
    given = {name: answer for name, answer in spellings.items() if answer}
    return parse_answers(roles, consent, values, tables) | given


def _split_at_first_equals(pair: str) -> tuple[str, str]:
    left, _, right = pair.partition("=")
    return left, right


def _split_at_last_equals(pair: str) -> tuple[str, str]:
    left, _, right = pair.rpartition("=")
    return left, right


def _print_summary(version: Version) -> None:
    summary = version.folder.summary
    print(f"Loaded {version}: {summary['users']:,} users, {summary['opted_out']:,} opted out")
    _print_receipt(summary["receipt"])
    for table, read in summary["tables"].items():
        print(f"  {table}: {read['rows']:,} rows")
        for why in dict.fromkeys(column["why"] for column in read["left_out"]):
            columns = [column["name"] for column in read["left_out"] if column["why"] == why]
            print(f"    left out {', '.join(columns)}: {why}")
        for note in read["notes"]:
            print(f"    {note}")
        if unknown := [event["name"] for event in read.get("events", ()) if not event["known"]]:
            print(f"    unknown event names, taken as interest until changed: {', '.join(unknown)}")
    if summary["passed_over"]:
        print(f"  not read: {', '.join(summary['passed_over'])}")


def _print_receipt(receipt: Summary) -> None:
    print(f"  {receipt['contactable']:,} can be contacted")
    for column, people in receipt["refused_by"].items():
        print(f"  {people:,} refused by {column}")
    for detail, users in receipt["placeholders"].items():
        print(f"  {detail} is a placeholder, of {users:,} users: it joins nobody and is never exported")
    if receipt["purchases"]:
        revenue = f"{receipt['revenue']:,.2f} {receipt['currency'] or ''}".strip()
        print(f"  {receipt['orders']:,} orders of {receipt['purchases']:,} lines, for {revenue} after refunds")
    if receipt["first"]:
        print(f"  from {receipt['first']} to {receipt['last']}")
    for name, (then, now) in receipt.get("changes", {}).items():
        print(f"  {name.replace('_', ' ')} changed from {then} to {now}")
    for file in receipt["read_as"]:
        roles = ", ".join(f"{role} from “{header}”" for header, role in file["roles"])
        print(f"  {file['file']} read as {' '.join(filter(None, [file['layout'], file['table']]))}: {roles}")
