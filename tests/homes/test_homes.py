"""Homes that releases wrote. They are never written again: a change that breaks one needs a migration."""

import json
import shutil
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from tests import made_up
from tests.homes.write_in_use import answers
from tests.running import Product

PAGES = """
from django.test import Client
client = Client(SERVER_NAME="localhost")
client.force_login(Account.objects.get(username="marketer"))
models = (Universe, Seed, Audience, Export, LiftTest, Ranker, Recommender)
records = [one for model in models for one in model.objects.all()]
print({client.get(one.get_absolute_url()).status_code for one in records})
"""


def opened(tmp_path, name):
    """Where the tests have servers, the home moves to them through a backup."""
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), old := tmp_path / "old")
    product = Product(old, installation={})
    if (moved := Product(tmp_path / "new")).installation:
        product("backup", tmp_path / "backup")
        (product := moved)("restore", tmp_path / "backup")
    product.token = (old / "token").read_text()
    return product, old


def holds(now, then):
    """An answer may have gained fields, and must have kept the others."""
    if isinstance(then, dict):
        return all(holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == pytest.approx(then, abs=1e-5)


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_released_home_opens_whole(tmp_path, name):
    product, old = opened(tmp_path, name)
    product.start(workers=False)
    try:
        assert product.api("/api/exports/1/download") == (old / "audience.csv").read_text()
        assert product.api("/api/audiences/1/report")["verdict"] == "strong"
    finally:
        product.stop()
    assert product.python(PAGES) == "{200}"

    product("load", "shop", old / "tables")
    product("expand", "shop", old / "seed.csv", "--size", "100%", "--out", again := tmp_path / "again.csv")
    listed = [line.split(",")[0] for line in again.read_text().splitlines()[1:]]
    assert (made_up.group_of(listed[:30]) == 0).mean() > 0.9
    assert {"u0084", "u0088"}.isdisjoint(listed)


def test_a_home_in_use_gives_the_answers_that_its_release_gave(tmp_path):
    product, old = opened(tmp_path, "format-2-in-use")
    product.start(workers=False)
    try:
        now = answers(product)
        recommended = product.api("/api/universes/1/recommend", {"user_id": "u0008", "top": 10})["items"]
    finally:
        product.stop()
    released = json.loads((old / "answers.json").read_text())
    # A running test's interval is worked out from its counts, and the release gave this one no width.
    for name in ("error", "low", "high"):
        del released["/api/universes/1/trials"]["items"][0]["result"]["challenger"][name]
    for asked, then in released.items():
        assert holds(now[asked], then), asked
    assert len(recommended) == 10
    assert "i4" not in recommended
    assert product.python(PAGES) == "{200}"


def test_migrating_gives_an_audience_its_builds_load_time(audience):
    executor = MigrationExecutor(connection)
    executor.migrate([("audiences", "0001_initial")])
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    audience.refresh_from_db()
    assert audience.loaded_at == audience.build.version.created_at


def test_an_earlier_audience_refreshes_and_one_for_an_item_stays_one(tmp_path):
    product, _ = opened(tmp_path, "format-2-in-use")
    code = """
from audiences.management.foreground import run_now
for audience in Audience.objects.filter(method="blend").order_by("pk"):
    run_now("refresh", "Refresh", audience.universe, audience=audience.pk)
print(*(sorted(one.options.keys() & {"item"}) for one in Audience.objects.exclude(refreshed_at=None).order_by("pk")))
"""
    assert product.python(code).splitlines()[-1] == "[] ['item']"
