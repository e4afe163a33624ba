"""A real site, asked without pause while its models change under it."""

import threading
from collections import Counter
from urllib.error import HTTPError

import pytest
from playwright.sync_api import expect

from tests import made_up, made_up_clicks
from tests.site.steps import press, sign_in
from tests.waiting import wait_for

pytestmark = pytest.mark.release
CALLS = {"score": {"user_id": "u0007", "items": ["i1", "i2"]}, "recommend": {"user_id": "u0007", "top": 2}}
TRAIN = ("train", "shop", "--no-lookalike-vector", "--model", "gbdt")


class Caller(threading.Thread):
    def __init__(self, site, call):
        super().__init__(daemon=True)
        self.site = site
        self.call = call
        self.is_done = False
        self.outcomes = Counter()
        self.ranker_id = None
        self.start()

    def run(self):
        while not self.is_done:
            try:
                answer = self.site.api(f"/api/universes/1/{self.call}", CALLS[self.call])
                self.outcomes["scores" if len(answer["scores"]) == 2 else "no scores"] += 1
                self.ranker_id = answer["ranker_id"]
            except OSError as error:
                self.outcomes[error.read().decode() if isinstance(error, HTTPError) else repr(error)] += 1


def test_every_request_gets_scores_through_a_promotion_a_rollback_and_a_killed_process(site):
    site("load", "shop", made_up.write(site.folder / "shop", **made_up_clicks.tables()))
    site(*TRAIN)
    site(*TRAIN)
    site("recommend", "shop", made_up.seed_file(site.folder / "users.csv"), "--top", 2, "--out", "lists.csv")
    site.start(workers=False)
    site.api("/api/universes/1")
    callers = [Caller(site, call) for call in [*CALLS, *CALLS]]

    def all_get(ranker_id):
        for caller in callers:
            caller.ranker_id = None
        wait_for(lambda: all(caller.ranker_id == ranker_id for caller in callers), 180)

    try:
        all_get(1)
        site.api("/api/rankers/2/promote", {})
        all_get(2)
        site.api("/api/universes/1/rollback", {})
        all_get(1)
        models = [child for child in site.server.children() if "workers.core.model_process" in child.cmdline()]
        assert len(models) == 2 * len(CALLS)
        for model in models:
            model.kill()
        all_get(1)  # Perhaps with answers that were already on their way.
        all_get(1)
        site(*TRAIN, "--promote")
        all_get(3)
    finally:
        for caller in callers:
            caller.is_done = True
            caller.join()
    outcomes = sum((caller.outcomes for caller in callers), Counter())
    print(dict(outcomes))
    assert list(outcomes) == ["scores"]


def test_the_recommendations_page_shows_the_recommender_when_its_training_ends(page, site):
    site("load", "shop", made_up.write(site.folder / "shop", **made_up_clicks.tables()))
    site.start()
    sign_in(page, site)
    address = f"{site.url}/universes/1/recommender/"
    page.goto(address)
    press(page, "Prepare")
    page.wait_for_url("**/jobs/**")
    page.goto(address)
    expect(page.locator("#preparing")).to_contain_text("Prepare recommendations")
    expect(page.get_by_text("What each source finds")).to_be_visible(timeout=400_000)
