"""Homes that releases wrote. They are never written again: a change that breaks one needs a migration."""

import shutil
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from tests import made_up
from tests.running import Product
from workers.manifest import FORMAT_VERSION

PAGES = """
from django.test import Client
client = Client(SERVER_NAME="localhost")
client.force_login(Account.objects.get(username="marketer"))
records = [one for model in (Universe, Seed, Audience, Export, Experiment) for one in model.objects.all()]
print({client.get(one.get_absolute_url()).status_code for one in records})
"""


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_home_opens_whole(tmp_path, version):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{version}.zip"), old := tmp_path / "old")
    product = Product(old, installation={})
    if (moved := Product(tmp_path / "new")).installation:
        product("backup", tmp_path / "backup")
        (product := moved)("restore", tmp_path / "backup")
    product.token = (old / "token").read_text()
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


def test_migrating_gives_an_audience_its_builds_load_time(audience):
    executor = MigrationExecutor(connection)
    executor.migrate([("audiences", "0001_initial")])
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    audience.refresh_from_db()
    assert audience.loaded_at == audience.build.version.created_at
