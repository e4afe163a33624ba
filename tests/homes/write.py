"""Write a small made-up home as a checkout's release does, for every later release to open.

usage: python -m tests.homes.write CHECKOUT tests/homes/format-N.zip
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests import made_up
from tests.running import Product

WIDTHS = ("hidden_width=16", "vector_width=8", "graph_width=8", "behaviour_width=8")
BY_HAND = """
from audiences.api.models import issue_token
from audiences.exports.plan import Plan
team, audience = Team.objects.create(name="Growth"), Audience.objects.get()
account = Account.objects.create_user("marketer", team=team)
Grant.objects.create(team=team, universe=audience.universe, view=True, export=True)
Schedule.objects.create(universe=audience.universe, account=account, every_hours=24, next_at="2999-01-01T00:00Z")
for model in (Seed, Audience, Export):
    model.objects.update(team=team)
Plan(Audience.objects.get(), "meta", control_share=0.2).make(account)
LiftTest.objects.get().end()
for job in Job.objects.all():
    job.arguments.pop("paths", None)
    job.save()
print(issue_token(account, "a script"))
"""


def write(checkout, folder):
    product = Product(folder, (sys.executable, checkout / "manage.py"), installation={})
    tables = {"users": made_up.users(), "events": made_up.events(), "edges": made_up.edges()}
    product("load", "shop", made_up.write(folder / "tables", **tables))
    product("build", "shop", *(f"--set={width}" for width in WIDTHS))
    product("forget", "shop", "u0084")
    product("optout", "shop", made_up.seed_file(folder / "opt-outs.csv", [88]))
    product("expand", "shop", made_up.seed_file(folder / "seed.csv"), "--size", "20%", "--out", "audience.csv")
    product("backtest", "shop", "seed.csv")
    (folder / "token").write_text(product.python(BY_HAND))
    product.query("VACUUM")
    (product.home / "secret_key").unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(sys.argv[1]).resolve(), Path(scratch))
        shutil.make_archive(sys.argv[2].removesuffix(".zip"), "zip", scratch)
