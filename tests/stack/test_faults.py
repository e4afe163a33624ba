"""A long run in which workers, Redis and PostgreSQL are killed at random."""

import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from urllib.error import HTTPError

import pytest

from tests import crowd, made_up
from tests.running import SMALL, Product
from tests.servers import addresses, new_installation, stack
from tests.waiting import wait_for

pytestmark = pytest.mark.release
JOBS = 200
BUILDS = 2
REQUESTS = [(seed, method) for seed in (1, 2, 3) for method in ("blend", "cosine")]


@pytest.fixture
def site(tmp_path):
    with stack() as servers:
        settings = {"installation": new_installation(addresses(servers)), "LOOKALIKE_LEASE_SECONDS": "5"}
        site = Product(tmp_path / "site", **settings)
        site.servers = servers
        site.workers = [
            (Product(tmp_path / f"worker-{number}", **settings), queue)
            for number, queue in enumerate(["builds", "builds", "expansions", "expansions"])
        ]
        yield site
        for machine in (site, *(worker for worker, _ in site.workers)):
            machine.stop(signal.SIGKILL)


def start(worker, queue):
    worker.launch("worker", "--queue", queue, "--concurrency", "1")


def make_trouble(site, calm, killed):
    rng = random.Random(0)
    while not calm.wait(rng.uniform(2, 8)):
        if (victim := rng.choice(["postgres", "redis", "worker", "worker"])) == "worker":
            rng.choice(site.workers)[0].stop(signal.SIGKILL)
        else:
            site.servers[victim].kill()
            time.sleep(rng.uniform(0, 4))
            site.servers[victim].start()
        killed[victim] += 1
        # As a supervisor would. A worker that starts while the database is away stops at once.
        for worker, queue in site.workers:
            if worker.server.poll() is not None:
                start(worker, queue)


def test_every_job_ends_once_and_as_in_a_calm_run(site, tmp_path):
    site("load", "crowd", made_up.write(tmp_path / "crowd", **crowd.tables()))
    site("load", "other", made_up.write(tmp_path / "other", users=made_up.users(), events=made_up.events()))
    site("build", "crowd", *SMALL)
    site.start(workers=False)
    for worker in site.workers:
        start(*worker)
    for group in range(3):
        pasted = "\n".join(made_up.ids(crowd.group(group, stop=60)))
        site.finished(site.api("/api/seeds", {"universe": 1, "pasted": pasted}))

    def expand(seed, method):
        return site.api(f"/api/seeds/{seed}/audiences", {"method": method, "size": "100%"})

    calm_run = {asked: site.api(site.finished(expand(*asked))["result_url"] + "/download") for asked in REQUESTS}
    jobs = f"FROM audiences_job WHERE parent_id IS NULL AND id > {site.api('/api/jobs')['items'][0]['id']}"

    def count(condition="true"):
        with suppress(Exception):
            return site.query(f"SELECT count(*) {jobs} AND {condition}")[0][0]

    calm = threading.Event()
    killed = Counter()
    refusals = set()
    (trouble := threading.Thread(target=make_trouble, args=(site, calm, killed))).start()
    try:
        while (made := count()) != JOBS:
            time.sleep(0.3)
            if made is None or (count("status = 'queued'") or 0) > 10:
                continue
            try:
                if made % (JOBS // BUILDS) == 0 and count("kind = 'build' AND status = 'queued'") == 0:
                    site.api("/api/universes/2/settings", {"behaviour_width": 8 + made, "hidden_width": 64})
                    site.api("/api/universes/2/build", {})
                elif made % 2:
                    expand(*REQUESTS[made // 2 % len(REQUESTS)])
                else:
                    site.api("/api/seeds", {"universe": 1, "pasted": pasted})
            except HTTPError as refusal:
                refusals.add(refusal.code)
        wait_for(lambda: count("status IN ('queued', 'running')") == 0, 900)
    finally:
        calm.set()
        trouble.join()

    ended = site.query(f"SELECT id, kind, status, log, attempt {jobs}")
    print(f"Killed: {dict(killed)}. Jobs that took several attempts: {sum(job[4] > 1 for job in ended)}.")
    assert [job for job in ended if (job[2], job[3].count("  Done")) != ("done", 1)] == []
    assert site.query("SELECT count(*) FROM audiences_seed") == [(3 + count("kind = 'match'"),)]
    assert min(killed[victim] for victim in ("postgres", "redis", "worker")) >= 3
    assert refusals <= {503}
    made = site.query(f"SELECT id, seed_id, method FROM audiences_audience WHERE job_id IN (SELECT id {jobs})")
    [(builds,)] = site.query(f"SELECT count(*) FROM audiences_build WHERE job_id IN (SELECT id {jobs})")
    assert (len(made), builds > 0) == (count("kind = 'expand'"), True)
    assert all(site.api(f"/api/audiences/{pk}/download") == calm_run[seed, method] for pk, seed, method in made)
