from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from audiences.management.output import check_writable, write_whole
from audiences.models import Audience
from workers.expansion.methods import DEFAULT_METHOD, METHODS
from workers.exports.formats import render_csv
from workers.exports.size import Size


class Command(ForegroundCommand):
    help = "Write the people most like a seed, best first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("seed", type=Path, help="user ids, e-mails or phones")
        parser.add_argument("--size", required=True, help="a number of people, or a share such as 5%%")
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument("--exclude", type=Path, help="people to leave out")
        parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD)

    def handle(self, *, name: str, seed: Path, size: str, out: Path, **options: Any) -> None:
        wanted = Size.parse(size)
        check_writable(out, inputs=[seed, options["exclude"]])
        paths = {"seed": seed, "exclude": options["exclude"]}
        arguments = {"name": seed.stem[:100], "size": str(wanted), "method": options["method"]}
        job = run_now("expand", f"Expand {seed.name}", universe_named(name), paths, **arguments)
        audience = Audience.objects.get(job=job)
        members = audience.members(wanted)
        write_whole(out, render_csv(members))
        match = audience.seed_match
        print(f"Matched {match['matched']:,} people from {match['rows']:,} rows ({match['unmatched']:,} unmatched)")
        if left_out := audience.folder.summary["exclude_match"]:
            print(f"Excluded {left_out['matched']:,} people ({left_out['unmatched']:,} rows unmatched)")
        print(f"Wrote {members.height:,} people to {out}")
