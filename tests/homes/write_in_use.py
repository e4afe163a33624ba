"""Write a made-up home that is in the middle of its work, as a checkout's release does.

It has two rankers in an A/B test, a recommender, a prediction, the audience for an item, a running lift test, opt-outs
and a forgotten person. `answers.json` holds what that release's API said of them.

usage: python -m tests.homes.write_in_use CHECKOUT tests/homes/format-N-in-use.zip
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl

from tests import made_up, made_up_clicks
from tests.homes.write import WIDTHS
from tests.running import Product

SCORE = {"user_id": "u0007", "items": ["i1", "i2", "i3"], "timestamp": "2026-04-15T00:00:00Z", "ranker_id": 1}
READ = (
    "/api/audiences/1/report",
    "/api/audiences/2/report",
    "/api/audiences/3/report",
    "/api/exports/1/download",
    "/api/exports/1/download?removals=true",
    "/api/exports/3/download",
    "/api/tests/1",
    "/api/universes/1/trials",
)
BY_HAND = """
from audiences.exports.plan import Plan
from audiences.jobs.runner import run_job
from audiences.recommending.forms import ItemAudienceForm
team, universe = Team.objects.create(name="Growth"), Universe.objects.get()
account = Account.objects.create_user("marketer", team=team)
Grant.objects.create(team=team, universe=universe, **dict.fromkeys(Grant.RIGHTS, True))
for model in (Seed, Audience, Export):
    model.objects.update(team=team)
Plan(Audience.objects.get(pk=1), "meta", control_share=0.2).make(account)
LiftTest.objects.update(ends_at="2999-01-01T00:00Z")
form = ItemAudienceForm(universe, data={"item": "i4", "size": "10%"})
assert form.is_valid()
run_job(form.start(account).pk, "command")
"""
WITHOUT_PATHS = """
for job in Job.objects.all():
    job.arguments.pop("paths", None)
    job.arguments.pop("result", None)
    job.save()
"""


def tables():
    made = made_up_clicks.tables()
    made["users"] = made["users"].with_columns(opt_out=pl.col("user_id") == "u0100")
    prices = made["events"]["item_id"].str.slice(1).cast(pl.Int32) + 5
    made["events"] = made["events"].with_columns(event=pl.lit("purchase"), value=prices)
    return made


def serve_some(product):
    for user_id in made_up.ids(range(60)):
        answer = product.api("/api/universes/1/score", {"user_id": user_id, "items": ["i1", "i2"]})
        about = {"user_id": user_id, "request_id": answer["request_id"]}
        shown = [{"item_id": item_id, "event": "impression", **about} for item_id in ("i1", "i2")]
        product.api("/api/universes/1/live-events", {"events": [*shown, {"item_id": "i1", "event": "click", **about}]})
    product.api("/api/universes/1/live-events", {"events": [{"user_id": "u0008", "item_id": "i4", "event": "block"}]})


def answers(product):
    found = {path: product.api(path) for path in READ}
    found["scores"] = product.api("/api/universes/1/score", SCORE)["scores"]
    return found


def write(checkout, folder):
    product = Product(folder, (sys.executable, checkout / "manage.py"), installation={})
    product("load", "shop", made_up.write(folder / "tables", **tables()))
    product("build", "shop", *(f"--set={width}" for width in WIDTHS))
    product("expand", "shop", made_up.seed_file(folder / "seed.csv"), "--size", "40%", "--out", "audience.csv")
    product("predict", "shop", "--event", "click", "--days", 2, "--size", "10%", "--model", "gbdt", "--out", "p.csv")
    product("train", "shop", "--model", "lr", "--promote", "--no-lookalike-vector")
    product("train", "shop", "--model", "gbdt", "--no-lookalike-vector")
    product("recommend", "shop", "seed.csv", "--top", 5, "--out", "recommendations.csv")
    product.python(BY_HAND)
    product("forget", "shop", "u0084")
    product("optout", "shop", made_up.seed_file(folder / "opt-outs.csv", [88, 92]))
    product.start(workers=False)
    product.api("/api/rankers/2/trial", {"percent": 50})
    serve_some(product)
    product.stop()
    product.start(workers=False)
    (folder / "answers.json").write_text(json.dumps(answers(product)))
    product.stop()
    (folder / "token").write_text(product.token)
    product.python(WITHOUT_PATHS)
    product.query("VACUUM")
    for path in (product.home / "secret_key", *folder.glob("*.log")):
        path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(sys.argv[1]).resolve(), Path(scratch))
        shutil.make_archive(sys.argv[2].removesuffix(".zip"), "zip", scratch)
