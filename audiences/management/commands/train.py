from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from audiences.clicks.forms import TrainForm
from audiences.clicks.lifecycle import promote
from audiences.clicks.models import Ranker
from audiences.core.forms import first_error
from audiences.management.foreground import ForegroundCommand, run_now, universe_named
from workers.clicks import AUTO, NEGATIVES, TITLES
from workers.core.errors import BadInput


class Command(ForegroundCommand):
    help = "Train a click ranker on a universe's impressions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        choices = {
            "model": {"choices": TITLES},
            "negatives": {"choices": NEGATIVES},
            "lookalike_vector": {"action": BooleanOptionalAction},
        }
        for name, field in TrainForm.base_fields.items():
            about = f"{field.label or name.capitalize()} (default: {field.initial})"
            parser.add_argument(
                f"--{name.replace('_', '-')}", default=field.initial, help=about, **choices.get(name, {})
            )  # type: ignore[arg-type]
        parser.add_argument("--machines", type=int, default=1, help="each of the others runs `lookalike assist`")
        parser.add_argument("--rendezvous", default="", metavar="HOST:PORT", help="where they reach this one")
        parser.add_argument("--promote", action="store_true", help="serve it at once")

    def handle(self, *, name: str, machines: int, rendezvous: str, **options: Any) -> None:
        form = TrainForm(options)
        if not form.is_valid():
            raise BadInput(first_error(form))
        can_be_shared = rendezvous and options["model"] not in (AUTO, "gbdt")
        if not 1 <= machines <= 16 or (machines > 1 and not can_be_shared):
            raise BadInput("--machines takes up to 16, and needs --rendezvous and a network as the --model.")
        chosen = {**form.cleaned_data, "machines": machines, "rendezvous": rendezvous}
        ranker = Ranker.objects.get(job=run_now("train", f"Train a ranker for {name}", universe_named(name), **chosen))
        if options["promote"]:
            promote(ranker, None)
        judged = ranker.folder.summary
        print(f"Trained {ranker} on {judged['data']['rows']:,} impressions; judged from {judged['data']['test_from']}")
        print(f"{'':18}{'AUC':>7}{'per user':>10}{'log loss':>10}{'predicted / real':>18}")
        for title, row in {"This ranker": judged, "Item popularity": judged["popularity"]}.items():
            per_user = "–" if row["user_auc"] is None else f"{row['user_auc']:.4f}"
            print(f"{title:18}{row['auc']:7.4f}{per_user:>10}{row['log_loss']:10.4f}{row['calibration']:18.2f}")
        for title, row in judged["groups"].items():
            if "auc" in row:
                label = f"{title.capitalize()}, {row['share']:.0%}"
                print(f"{label:18}{row['auc']:7.4f}{'–':>10}{row['log_loss']:10.4f}{row['calibration']:18.2f}")
        print(
            "It serves now."
            if Ranker.promoted(ranker.universe) == ranker
            else "It does not serve until it is promoted."
        )
