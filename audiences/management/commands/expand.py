from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from audiences.management.output import check_writable, write_json, write_whole
from audiences.models import Audience
from workers.expansion.methods import DEFAULT_METHOD, METHODS
from workers.exports.formats import render_csv
from workers.exports.size import Size
from workers.manifest import Summary


class Command(ForegroundCommand):
    help = "Write the people most like a seed, best first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("seed", type=Path, help="user ids, e-mails or phones")
        parser.add_argument("--size", required=True, help="a number of people, or a share such as 5%%")
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument("--exclude", type=Path, help="people to leave out")
        parser.add_argument("--unlike", type=Path, help="people whom the audience should not resemble")
        parser.add_argument("--unweighted", action="store_true", help="ignore the seed's value column")
        parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD)
        parser.add_argument("--report", type=Path, help="also write the audience's report as JSON")

    def handle(self, *, name: str, size: str, out: Path, report: Path | None, method: str, **options: Any) -> None:
        wanted, paths = Size.parse(size), {role: options[role] for role in ("seed", "exclude", "unlike")}
        check_writable(out, inputs=paths.values())
        if report:
            check_writable(report, inputs=[out, *paths.values()])
        seed = paths["seed"].stem[:100]
        arguments = {"name": seed, "size": str(wanted), "method": method, "weigh": not options["unweighted"]}
        audience = Audience.objects.get(
            job=run_now("expand", f"Expand {seed}", universe_named(name), paths, **arguments)
        )
        members, account = audience.members(wanted, "ids").drop("key"), audience.report("ids")
        write_whole(out, render_csv(members))
        if report:
            write_json(report, account)
        tell(audience, account)
        print(f"Wrote {members.height:,} people to {out}")


def tell(audience: Audience, report: Summary) -> None:
    made = audience.folder.summary
    for title, match in {
        "Seed": audience.seed_match,
        "Excluded": made["exclude_match"],
        "Unlike": made["unlike_match"],
    }.items():
        if match:
            print(
                f"{title}: {match['matched']:,} people from {match['rows']:,} rows ({match['unmatched']:,} unmatched)"
            )
    if made["weighed"]:
        print(f"Weighed by {audience.seed_match['value']}")
    if report["give_aways"]:
        print(f"Set aside as give-aways: {', '.join(one['name'] for one in report['give_aways'][:12])}")
    print(f"Verdict: {report['verdict']}. {report['explanation']}", *report["advice"], sep="\n  ")
