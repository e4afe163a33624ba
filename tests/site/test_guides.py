"""The manual as the site serves it, and the navigation that leads there."""

import re
from urllib.parse import urldefrag, urljoin

import pytest
from django.urls import reverse

from audiences.core import manual
from audiences.core.accounts.models import Account
from audiences.universes.models import Universe
from tests.running import ROOT


@pytest.fixture
def reader(db, client):
    client.force_login(Account.objects.create_user("reader"))
    return client


def test_every_link_and_picture_in_the_manual_leads_somewhere(reader):
    urls = [reverse("guides", args=[address]) for address in manual.pages()]
    articles = {url: reader.get(url).text.partition("<article>")[2] for url in urls}
    assert "/docs/reference/segments" in articles
    broken = []
    for url, article in articles.items():
        assert "```" not in article, url
        for link in re.findall(r'(?:href|src)="([^":]+)"', article):
            target, anchor = urldefrag(urljoin(url, link))
            if target not in articles:
                is_whole = reader.get(target)["Content-Type"] == "image/png"
            else:
                is_whole = not anchor or f'id="{anchor}"' in articles[target]
            if not is_whole:
                broken.append((url, link))
    assert not broken


@pytest.mark.parametrize("address", ["guides/none", "../README", "images/../README.md"])
def test_only_the_manual_is_served(reader, address):
    assert reader.get(f"/docs/{address}").status_code == 404


def test_every_guide_that_a_page_names_exists():
    templates = "".join(file.read_text() for file in (ROOT / "templates").rglob("*.html"))
    named = {f"guides/{name}" for name in re.findall(r"{% block guide %}([\w-]+)", templates)}
    assert "guides/segments" in named
    assert named <= manual.pages().keys()


def test_a_page_links_to_its_guide_or_else_to_the_index(reader):
    assert 'href="/docs/guides/first-audience">Guide<' in reader.get(reverse("new-audience")).text
    assert 'href="/docs/">Guide<' in reader.get(reverse("guides")).text


def test_customers_leads_straight_to_an_only_universe(people, universe):
    def link(client):
        return re.search(r'href="([^"]+)"[^>]*>Customers<', client.get(reverse("seeds")).text)[1]

    Universe.objects.create(name="second", identity=universe.identity)
    assert link(people.owner) == universe.get_absolute_url()
    assert link(people.admin) == reverse("universes")
