"""A universe driven through the product's own jobs, with a ranking that needs no build."""

import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Folder
from audiences.expansions.models import Audience
from audiences.exports.downloads import download
from audiences.exports.plan import Plan
from audiences.management.foreground import run_now
from audiences.universes.models import Universe
from workers.core.manifest import write_manifest
from workers.exports.members import write_left_out, write_ranking
from workers.seeds.matching import find_list


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.admin = Account.objects.create_superuser("keeper")

    @property
    def universe(self):
        return Universe.objects.filter(name="shop").first()

    def file(self, name, text):
        path = Path(tempfile.mkdtemp(dir=self.folder), name)
        path.write_text(text)
        return path

    def load(self, text, name="users.csv", mode="replace"):
        arguments = {"name": "shop", "mode": mode, "approved": True}
        run_now("load", "Load", self.universe, {"tables": self.file(name, text)}, **arguments)
        return self.universe.latest_version.folder.summary["receipt"]

    def opt_out(self, text, reverse=False):
        return run_now("opt-out", "Opt-outs", self.universe, {"people": self.file("out.csv", text)}, reverse=reverse)

    def forget(self, *people, confirmed=0):
        file = self.file("people.txt", "\n".join(people))
        return run_now("forget", "Forget", self.universe, {"people": file}, confirmed=confirmed)

    def keys(self, ids):
        if not ids:
            return pl.DataFrame(schema={"key": pl.UInt32})
        return find_list(self.file("list.csv", "\n".join(["user_id", *ids])), self.universe.identity.path).people

    def audience(self, seed=(), exclude=()):
        """Of everyone else, in the order of their keys."""
        universe = self.universe
        seed = self.keys(seed)
        excluded = self.keys(exclude)
        members = pl.read_parquet(universe.latest_version.folder.path / "members.parquet")
        keys = members.join(seed, on="key", how="anti").join(excluded, on="key", how="anti")["key"].sort()
        out = Path(tempfile.mkdtemp(dir=self.folder))
        write_ranking(out, keys.to_numpy(), np.zeros(len(keys), np.float32))
        write_left_out(out, excluded, seed)
        write_manifest(out, {})
        return Audience.objects.create(name="Everyone", universe=universe, folder=Folder.store(out), size="100%")

    def export(self, form="csv", audience=None, **options):
        return Plan(audience or self.audience(), form, **options).make(None)

    def rows(self, export, removals=False):
        """As it is downloaded."""
        response = download(self.admin, type(export).objects.get(pk=export.pk), removals)
        content = b"".join(response.streaming_content)
        return pl.read_csv(io.BytesIO(content), infer_schema=False).drop("rank", "score", strict=False).rows()

    def listed(self):
        return sorted(user_id for (user_id,) in self.rows(self.export()))
