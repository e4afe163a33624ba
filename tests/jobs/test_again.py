"""Every form that starts a job comes back as it was sent, and offers only what the data can answer."""

import html
import re

import polars as pl
import pytest
from django import forms
from django.urls import reverse

from audiences.core.jobs.models import Job
from audiences.lift.models import LiftTest
from audiences.seeds.models import Seed
from audiences.universes.models import Version
from tests import made_up, pipeline
from tests.seeds.test_pages import listing

PASTED = "ann@example.com\nbob@example.com"


@pytest.fixture
def dated(universe, planted, stored, tmp_path):
    """The universe, with countries and times."""
    users = made_up.users().with_columns(country=pl.when(pl.col("age") > 40).then(pl.lit("FR")).otherwise(pl.lit("US")))
    events = made_up.events().with_columns(timestamp=pl.date(2026, 3, 1 + pl.int_range(pl.len()) % 28))
    version = pipeline.load(tmp_path, after=planted.version, mode="keep", users=users, events=events)
    universe.build.version = Version.objects.create(universe=universe, number=2, folder=stored(version))
    universe.build.save()


def refuse_and_go_back(client):
    job = Job.objects.first()
    assert job.status == "queued"
    Job.objects.filter(pk=job.pk).update(status="failed", error="That will not do.")
    link = re.search(r'href="([^"]+)">Go back and try again', client.get(job.get_absolute_url()).text)[1]
    return client.get(html.unescape(link))


def shown(page, names):
    """The values of the page's form that has these fields."""
    contexts = page.context[0].flatten().values()
    (form,) = (one for one in contexts if isinstance(one, forms.BaseForm) and names <= one.fields.keys())
    return {name: form[name].value() for name in names}


def test_each_form_comes_back_as_it_was_sent(people, universe, audience, dated):
    client = people.admin
    seed = audience.seed
    other = Seed.objects.create(name="Other", folder=seed.folder, universe=universe, team=seed.team)
    Seed.objects.update(upload=seed.folder)
    client.post(reverse("download-audience", args=[audience.pk]), {"control": 10})
    filters = {"countries": "FR, US", "active_days": 9, "size": "7%"}
    expansion = {"name": "Mine", "method": "cosine", "restricted": True, "weigh": False, "excluded_seeds": [other.pk]}
    training = {"model": "lr", "lag_minutes": 3, "session_gap_hours": 2, "negative_share": 0.5, "triangle": 0}
    training |= {"negatives": "all", "processes": 2, "lookalike_vector": False}
    loading = {"dates": "day-first", "decimal": ",", "country": "GB", "then_build": False}

    def of_universe(name):
        return reverse(name, args=[universe.pk])

    # Each form's address, what is typed there, and its file.
    cases = [
        (reverse("new-universe"), {"name": "Second", **loading}, "tables"),
        (of_universe("load-universe"), {"mode": "append", "review": True, **loading}, "tables"),
        (reverse("new-seed"), {"universe": str(universe.pk), "pasted": PASTED}, None),
        (f"{of_universe('new-rule')}?rule=item", {"item": "i3", "days": 12}, None),
        (reverse("correct-seed", args=[seed.pk]), {"column_0": "phone"}, None),
        (seed.get_absolute_url(), {**expansion, **filters}, "exclude"),
        (reverse("new-backtest", args=[seed.pk]), {"after": "2026-03-20"}, None),
        (of_universe("new-prediction"), {"event": "purchase", "days": 7, "model": "gbdt", "name": "", **filters}, None),
        (of_universe("item-audience"), {"item": "i3", "size": "8%"}, None),
        (of_universe("prepare-recommender"), {"repeats": True, "teacher": "outcomes", "without": ["popular"]}, None),
        (of_universe("train-ranker"), training, None),
        (of_universe("privacy"), {"reverse": True}, "file"),
        (of_universe("privacy"), {"people": PASTED}, None),
        (LiftTest.objects.get().get_absolute_url(), {"start": "2026-03-02", "end": "2026-03-09", "cost": 50}, "file"),
    ]
    for url, typed, file in cases:
        client.post(url, {**typed, file: listing(range(12))} if file else typed)
        page = refuse_and_go_back(client)
        assert shown(page, typed.keys()) == typed, url
        assert "That will not do." in page.text
        assert ("again. The rest is as you sent it" in page.text) == bool(file), url


def test_a_pasted_list_goes_back_only_to_whoever_pasted_it_and_only_while_it_is_kept(people, universe):
    people.owner.post(reverse("new-seed"), {"universe": universe.pk, "pasted": PASTED})
    page = refuse_and_go_back(people.owner)
    assert PASTED in page.text
    address = page.wsgi_request.get_full_path()
    assert "ann@" not in people.teammate.get(address).text
    assert "will not do" not in people.outsider.get(address).text
    Job.objects.first().uploads.clear()  # As a forget does.
    assert "ann@" not in people.owner.get(address).text


def test_a_load_that_was_refused_after_its_questions_comes_back(people, universe):
    arguments = {"mode": "append", "answers": [{"dates": "day-first"}]}
    Job.objects.create(kind="load", universe=universe, arguments=arguments)
    assert refuse_and_go_back(people.admin).context["form"]["mode"].value() == "append"


def test_the_way_back_opens_though_the_seed_is_gone(people, audience):
    people.owner.post(reverse("new-backtest", args=[audience.seed_id]))
    audience.seed.delete()
    assert refuse_and_go_back(people.owner).status_code == 200


def offered(people, audience):
    urls = [
        audience.seed.get_absolute_url(),
        reverse("new-backtest", args=[audience.seed_id]),
        f"{reverse('new-rule', args=[audience.universe_id])}?rule=item",
    ]
    pages = "".join(people.owner.get(url).text for url in urls)
    return [f'name="{name}"' in pages for name in ("countries", "active_days", "after", "days")]


def test_countries_and_days_are_offered_where_the_data_has_them(people, audience, dated):
    assert offered(people, audience) == [True] * 4


def test_elsewhere_they_are_neither_offered_nor_start_a_job(people, audience):
    assert offered(people, audience) == [False] * 4
    asked = {"name": "A", "size": "5%", "method": "cosine", "countries": "FR", "active_days": 9}
    page = people.owner.post(audience.seed.get_absolute_url(), asked).text
    assert "no country column" in page
    assert "no events with times" in page
    assert not Job.objects.filter(status="queued").exists()
