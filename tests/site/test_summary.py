"""An audience's summary prints on one sheet, however much there is to say."""

import re

import pytest
from django.contrib.staticfiles import finders
from django.urls import reverse
from django.utils import timezone

from audiences.expansions.models import Audience
from audiences.lift.models import LiftTest


@pytest.fixture
def crowded(people, audience, regulars, serve, work):
    """The summary of an audience with money, a long name, many exclusions, and more exports and tests than it shows."""
    serve(regulars)
    asked = {"value": "on", "days": 30, "size": "10%", "model": "auto", "name": "A very long name " * 7}
    people.owner.post(reverse("new-prediction", args=[audience.universe_id]), asked)
    made = work().audience
    for size in range(100, 106):
        people.owner.post(reverse("download-audience", args=[made.pk]), {"size": size, "control": 10})
        LiftTest.objects.update(ends_at=timezone.now())
    many = list(range(1000, 1030))
    lists = {"countries": ["France"] * 100, "only_segments": many, "excluded_segments": many, "restricted": True}
    Audience.objects.filter(pk=made.pk).update(options=made.options | lists)
    return people.owner.get(reverse("audience-summary", args=[made.pk])).text


def test_the_summary_is_one_sheet(crowded, page):
    def answer(route):
        path = route.request.url.removeprefix("http://127.0.0.1/")
        if path.startswith("static/"):
            route.fulfill(path=finders.find(path.removeprefix("static/")))
        else:
            route.fulfill(body=crowded, content_type="text/html")

    page.route("**/*", answer)
    page.goto("http://127.0.0.1/")
    assert "The latest of 6 exports and 6 tests" in page.inner_text("main")
    page.emulate_media(media="print")
    assert not page.get_by_role("navigation").is_visible()
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1
