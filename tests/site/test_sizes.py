"""The audience's page counts a size as the server does, and has no count for one that the server refuses."""

import pytest
from django.contrib.staticfiles import finders
from playwright.sync_api import expect

from audiences.core.accounts.models import Team
from audiences.expansions.models import Audience

SIZES = ["50", "1,500", "5%", "0,25 %", ".001%", "1-3%", "1%–30%", "100%", "", " 1 0 "]
REFUSED = ["0", "-5", "101%", "0%", "1.5", "12 people", "5%%", "3-1%", "10-50", "1e2", "many"]


@pytest.fixture
def pages(people, audience):
    """For the audience's own team, and for one that got it without its seed: the page, and the sizes it takes."""

    def as_seen_by(client):
        previews = {size: client.get(f"{url}preview/", {"size": size}).text for size in SIZES + REFUSED}
        return client.get(url).text, {size for size, text in previews.items() if "people can be exported" in text}

    url = audience.get_absolute_url()
    own = as_seen_by(people.owner)
    Audience.objects.update(team=Team.objects.get(name="theirs"))
    return own, as_seen_by(people.outsider)


def test_only_a_size_that_would_be_taken_has_a_count(pages, page):
    def answer(route):
        path = route.request.url.removeprefix("http://127.0.0.1/")
        if path.startswith("static/"):
            route.fulfill(path=finders.find(path.removeprefix("static/")))
        else:
            route.fulfill(body="" if path else html, content_type="text/html")

    page.route("**/*", answer)
    count = page.locator("[data-show=people]")
    assert pages[1][1] < pages[0][1] == set(SIZES)
    for html, taken in pages:  # noqa: B007 - `answer` serves it
        page.goto("http://127.0.0.1/")
        for size in SIZES + REFUSED:
            page.locator("#reach [name=size]").fill(size)
            assert count.inner_text().isdecimal() == (size in taken), size
        page.locator("#reach [name=size]").fill("1-3%")
        expect(count).to_have_text("5")
