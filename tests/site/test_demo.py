"""Rankers, predictions and recommendations in Chromium, on the made-up demo shop."""

import pytest
from playwright.sync_api import expect

from tests.running import Product
from tests.site.steps import download, press, sign_in
from workers.demo.people import HOBBIES, hobbies

pytestmark = pytest.mark.release
LONG = 400_000


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    site = Product(tmp_path_factory.mktemp("demo"))
    site.start()
    site.finished(site.api("/api/universes/demo", {}))
    # Each of these starts the next: the load, the build, the campaign, and its measurement.
    for position in (-2, -3, -4):
        site.finished(site.api("/api/jobs")["items"][position])
    yield site
    site.stop()


def open_demo(page, demo, use):
    sign_in(page, demo)
    page.goto(f"{demo.url}/universes/1/")
    page.get_by_role("link", name=use).click()


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_comes_with_a_finished_test(page, demo):
    sign_in(page, demo)
    page.get_by_role("link", name="Results", exact=True).click()
    page.get_by_role("link", name="Win-back e-mail (made-up results)").first.click()
    expect(page.get_by_role("heading", name="It worked")).to_be_visible()
    assert fits_a_phone(page)


def test_train_compare_promote_and_roll_back(page, demo):
    open_demo(page, demo, "Click rankers")
    for model in ("Boosted trees", "DIN"):
        page.get_by_role("link", name="Train a ranker").click()
        page.get_by_label("Model").select_option(label=model)
        press(page, "Train")
        if model == "DIN":
            expect(page.get_by_role("heading", name="Training DIN: error so far")).to_be_visible()
        expect(page.get_by_role("heading", name="Predicted and real click rates")).to_be_visible(timeout=LONG)
        page.get_by_role("link", name="Click rankers").click()
    aucs = [
        float(text)
        for text in page.locator("tbody td.number:first-of-type, tr.quiet td:nth-child(2)").all_inner_texts()
    ]
    assert min(aucs[:2]) > aucs[2] + 0.1
    expect(page.get_by_role("row").filter(has_text="Serving")).to_contain_text("Boosted trees")

    page.get_by_role("link", name="DIN").click()
    assert fits_a_phone(page)
    press(page, "Promote")
    expect(page.get_by_role("row").filter(has_text="Serving")).to_contain_text("DIN")
    assert demo.api("/api/universes/1/score", {"user_id": "C00001", "items": ["SKU1"]})["ranker_id"] == 2
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Roll back")
    expect(page.get_by_role("row").filter(has_text="Serving")).to_contain_text("Boosted trees")
    assert fits_a_phone(page)


def test_who_will_buy(page, demo):
    open_demo(page, demo, "Who will act")
    expect(page.get_by_label("Who will")).to_have_value("purchase")
    press(page, "Find them")
    page.get_by_text("How it was made and checked").click(timeout=LONG)
    expect(page.get_by_role("cell", name="Recency alone")).to_be_visible()
    expect(page.get_by_text("of those who will act")).to_be_visible()
    scores = [float(row["score"]) for row in download(page)]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < scores[0] < 1
    assert fits_a_phone(page)


def test_recommendations_and_the_audience_for_an_item(page, demo):
    open_demo(page, demo, "Recommendations")
    press(page, "Prepare")
    # Any one customer's few orders may lie outside their hobby.
    follows_hobby = []
    for number in range(26, 6, -1):
        page.get_by_label("A customer’s id").fill(f"C{number:05}", timeout=LONG)
        press(page, "Recommend")
        expect(page.get_by_role("heading", name=f"For C{number:05}")).to_be_visible()
        follows_hobby.append(HOBBIES[hobbies()[number]] in page.locator("#final th small span").all_inner_texts()[:3])
    assert sum(follows_hobby) >= 14
    expect(page.get_by_role("heading", name="1. Gather")).to_be_visible()
    assert fits_a_phone(page)

    first = demo.api("/api/universes/1/recommend", {"user_id": "C00007"})["items"][0]
    demo.api("/api/universes/1/live-events", {"events": [{"user_id": "C00007", "item_id": first, "event": "block"}]})
    press(page, "Recommend")
    expect(page.get_by_text("blocked", exact=True)).to_be_visible()

    page.get_by_label("The product's name or id").fill("Everyday trail shoes")
    press(page, "Find its audience")
    rows = download(page)
    assert sum(hobbies()[int(row["user_id"][1:])] == 0 for row in rows) > 0.5 * len(rows) > 0
