from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

import polars as pl

from audiences.core.audit import audit
from audiences.core.forms import first_error
from audiences.management.foreground import ForegroundCommand, handed_back, universe_named
from audiences.management.output import check_writable, write_whole
from audiences.recommendations.forms import PrepareForm, current_options
from audiences.recommendations.tasks import EVENTS_RANKER
from workers.clicks import TITLES
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.core.wording import counted
from workers.exports.formats import render_csv
from workers.recommendations import MAX_TOP, SOURCES, TEACHERS


class Command(ForegroundCommand):
    help = "Write the best items for each of a file's users. It trains a recommender first, if the data has changed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("users", type=Path, help="user ids, e-mails or phones")
        parser.add_argument("--top", type=int, required=True, help="items for each user")
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument(
            "--model", choices=[EVENTS_RANKER, *TITLES], help="rank by this, not by the click ranker that serves"
        )
        once = parser.add_argument_group("in place of the universe's settings, for this file only")
        once.add_argument("--repeats", action=BooleanOptionalAction, help="items that a user has had, too")
        once.add_argument("--without", action="append", choices=SOURCES, help="switch a source off; may be repeated")
        once.add_argument("--teacher", choices=TEACHERS, help="what the pre-ranker learns from")

    def handle(self, *, name: str, users: Path, top: int, out: Path, model: str | None, **options: Any) -> None:
        check_writable(out, inputs=[users])
        if not 1 <= top <= MAX_TOP:
            raise BadInput(f"--top must be from 1 to {MAX_TOP}.")
        universe = universe_named(name)
        changes = {
            option: options[option] for option in ("repeats", "without", "teacher") if options[option] is not None
        }
        form = PrepareForm(universe, data=current_options(universe) | changes)
        if not form.is_valid():
            raise BadInput(first_error(form))
        asked = {"top": top, "model": model, "options": form.cleaned_data, "keep": not changes}
        with handed_back("recommend", f"Recommend to {users.stem}", universe, {"users": users}, **asked) as result:
            write_whole(out, render_csv(pl.read_parquet(result / "lists.parquet")))
            done = read_manifest(result)
        audit(None, "exported", f"recommendations for {counted(done['users'], 'user')}", universe)
        print(f"Wrote recommendations for {counted(done['users'], 'user')} to {out}")
        if done["unmatched"] or done["opted_out"]:
            print(f"  left out: {counted(done['unmatched'], 'row')} unmatched, {done['opted_out']:,} opted out")
        for reason, users_without in done["empty"].items():
            print(f"  no list for {counted(users_without, 'user')}: {reason}")
