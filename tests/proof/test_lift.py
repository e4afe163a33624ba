from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from audiences.models import Experiment, Export, Version
from tests import pipeline
from tests.exports.test_export import download
from workers.exports.lift import in_control, measure_lift, smallest_lift

KEYS = pl.Series("key", np.arange(20_000), pl.UInt32)


def trial(rng, rate, lift):
    control = in_control(KEYS, int(rng.integers(2**62)), 0.2)
    converted = rng.random(len(KEYS)) < np.where(control, rate, rate * (1 + lift))
    return measure_lift(pl.DataFrame([KEYS, control]), KEYS.filter(converted).to_frame(), None)


@pytest.mark.parametrize(("rate", "lift"), [(0.01, 0.5), (0.05, 0), (0.2, 0.1)])
def test_the_interval_covers_the_true_lift_95_times_in_100(rate, lift):
    rng = np.random.default_rng(0)
    results = [trial(rng, rate, lift) for _ in range(1000)]
    assert 0.93 <= np.mean([result["low"] <= lift <= result["high"] for result in results]) <= 0.97


def test_the_smallest_lift_shows_four_times_in_five():
    rng, lift = np.random.default_rng(1), smallest_lift(16_000, 4000, 0.03)
    assert np.mean([trial(rng, 0.03, lift)["verdict"] == "it worked" for _ in range(400)]) == pytest.approx(
        0.8, abs=0.06
    )
    assert smallest_lift(1000, 100, 0.03) is None


def test_extra_revenue_and_cost_follow_from_the_two_sides():
    members = pl.DataFrame({"key": range(1000), "control": [True] * 200 + [False] * 800})
    converted = pl.DataFrame({"key": [*range(20), *range(200, 360), 5000], "value": 10.0})
    result = measure_lift(members, converted, cost=400)
    figures = [result[name] for name in ("lift", "extra_conversions", "extra_revenue", "cost_per_extra_conversion")]
    assert figures == pytest.approx([1, 80, 800, 5])
    assert (result["revenue_low"], result["revenue_high"]) == pytest.approx((800 - 400, 800 + 400), abs=1)
    assert measure_lift(members, converted[11:], cost=400) == {"verdict": "too few to tell"}


@pytest.fixture
def sides(people, audience):
    """The user ids of a test on the whole ranking: those exported, and those held back."""
    everyone = {row["user_id"] for row in download(people.owner, audience, size="100%")}
    people.owner.post(reverse("download-audience", args=[audience.pk]), {"size": "100%", "control": 40})
    treated = {row["user_id"] for row in download(people.teammate, audience, size="100%")}
    return sorted(treated), sorted(everyone - treated)


def test_the_control_group_stays_out_of_the_teams_exports_until_the_test_ends(people, audience, sides):
    treated, control = sides
    assert len(control) / 220 == pytest.approx(0.4, abs=0.15)
    assert {row["user_id"] for row in download(people.owner, audience, size="50%")} < set(treated)
    assert Export.objects.first().experiment is None
    audience.pk, audience.job = None, None
    audience.save()
    assert sorted(row["user_id"] for row in download(people.owner, audience, size="100%")) == treated
    assert Export.objects.last().current().height == len(treated)
    people.owner.post(reverse("end-experiment", args=[Experiment.objects.get().pk]))
    assert len(download(people.owner, audience, size="100%")) == Export.objects.last().current().height == 220


def test_a_link_cannot_start_a_test(people, audience):
    assert len(download(people.owner, audience, control=40)) == 22
    assert not Experiment.objects.exists()


@pytest.mark.parametrize("source", ["file", "event"])
def test_only_conversions_inside_the_window_count(people, universe, planted, stored, sides, work, tmp_path, source):
    (treated, control), today = sides, timezone.localdate()
    rows = [(user, today) for user in treated[:90] + control[:12]] + [(user, today - timedelta(1)) for user in control]
    log = pl.DataFrame(rows, ["user_id", "timestamp"], orient="row").with_columns(
        value=5, item_id=pl.lit("i"), event=pl.lit("purchase")
    )
    answer = {"file": SimpleUploadedFile("sales.csv", log.write_csv().encode())}
    if source == "event":
        newer = pipeline.load(tmp_path, after=planted.version, mode="keep", events=log)
        answer = {"event": "purchase"}
        Version.objects.create(universe=universe, number=2, folder=stored(newer))
    people.owner.post(Experiment.objects.get().get_absolute_url(), {"start": today, "end": today, **answer})
    page = people.owner.get(work().result_url)
    result = page.context["result"]
    assert (result["treated"]["converted"], result["control"]["converted"]) == (90, 12)
    assert result["extra_revenue"] == pytest.approx(5 * (90 - 12 * len(treated) / len(control)))
    assert "It worked" in page.text
