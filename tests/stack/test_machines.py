"""Machines that share the servers and no folder."""

import signal

import pytest

from tests import made_up
from tests.running import SMALL, Product
from tests.servers import addresses, new_installation, s3_client, stack
from tests.waiting import wait_for

# So that a made-up universe of a few hundred is shared out as one of millions would be.
SMALL_SHARDS = """
import django, os, sys
sys.path.insert(0, {root!r})
os.environ["DJANGO_SETTINGS_MODULE"] = "lookalike.settings"
django.setup()
from audiences.universes import vectors
vectors.POSTS_PER_SHARD = vectors.USERS_PER_SHARD = 120
from lookalike.cli import main
main()
"""


@pytest.fixture
def urls():
    with stack() as servers:
        yield addresses(servers)


@pytest.fixture
def machines(urls, tmp_path):
    site = Product(tmp_path / "site", installation=new_installation(urls))
    command = (site.command[0], "-c", SMALL_SHARDS.format(root=str(site.command[1].parent)))
    workers = [Product(tmp_path / name, command, site.installation) for name in ("first", "second")]
    yield site, workers
    for machine in (site, *workers):
        machine.stop(signal.SIGKILL)


@pytest.mark.release
def test_two_workers_share_a_build_and_its_backup_serves_the_same_audience(urls, machines, tmp_path):
    site, workers = machines
    for name in ("users", "posts", "events"):
        body = getattr(made_up, name)().write_csv().encode()
        s3_client(urls["s3"]).put_object(Bucket="tests", Key=f"tables/{name}.csv", Body=body)
    assert "240 users" in site("load", "shop", "s3://tests/tables").stdout
    assert "nothing at" in site("load", "shop", "s3://tests/table", check=False).stderr
    for worker in workers:
        worker.launch("worker", "--queue", "builds")
    site.start(workers=False)
    wait_for(lambda: len(site.api("/api/workers")) == 2)
    site.api("/api/universes/1/settings", dict(pair.split("=") for pair in SMALL[1::2]))

    log = site.finished(site.api("/api/universes/1/build", {}))["log"]
    assert all(
        stage in log for stage in ("Reading posts, 4 of 4", "Describing each person, 2 of 2", "on another worker")
    )
    assert site.query("SELECT count(DISTINCT worker), count(*) FROM audiences_job WHERE kind = 'stage'") == [(2, 10)]
    assert not any((machine.home / "files").exists() for machine in (site, *workers))
    site("expand", "shop", made_up.seed_file(tmp_path / "seed.csv"), "--size", 30, "--out", "out.csv")
    audience = site.api("/api/audiences/1/download")
    assert (made_up.group_of([line.split(",")[0] for line in audience.splitlines()[1:]]) == 0).mean() > 0.9

    site("backup", tmp_path / "backup")
    restored = Product(tmp_path / "restored", installation=new_installation(urls))
    restored("restore", tmp_path / "backup")
    restored.token = site.token
    restored.start(workers=False)
    try:
        assert restored.api("/api/audiences/1/download") == audience
        assert restored.api("/health")["status"] == "degraded"
    finally:
        restored.stop()
