from datetime import datetime, timedelta

import polars as pl
import pytest
from django.urls import reverse
from django.utils import timezone

from audiences.backtests.models import Backtest
from audiences.universes.vectors import _sources
from tests import crowd, made_up, pipeline
from tests.running import Product
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.expansion.stages import BACKTEST


def backtest(built, users):
    seed = pipeline.match(built.version, made_up.seed_file(built.version.parent / "backtest.csv", users))
    return read_manifest(pipeline.stage(BACKTEST, built.version.parent, build=built.build, seed=seed))


def test_models_find_the_hidden_part_and_activity_does_not(built_crowd):
    test = backtest(built_crowd, crowd.group(0))
    precision = {name: result["average_precision"] for name, result in test["results"].items()}
    assert (test["kept"], test["hidden"], test["ranked"]) == (350, 150, 2650)
    assert min(precision["blend"], precision["cosine"]) > 0.5 > 2 * precision["active"]
    assert precision["chance"] == pytest.approx(150 / 2650)


def test_a_small_seed_is_refused(built_crowd):
    with pytest.raises(BadInput, match="needs 10 people to learn from and 5 to hide"):
        backtest(built_crowd, crowd.group(0, stop=12))


@pytest.mark.release
def test_a_date_hides_later_members_and_everything_that_they_did_later(tmp_path):
    """Tastes show only in June. Wound back to May, nothing can be found; wound back to July, it can."""
    june = made_up.events().with_columns(timestamp=datetime(2026, 6, 1))
    april = june.with_columns(pl.col("item_id").shuffle(0), timestamp=datetime(2026, 4, 1))
    joined = [f"{user_id},2026-0{3 if n < 30 else 8}-15" for n, user_id in enumerate(made_up.ids(range(0, 240, 4)))]
    (tmp_path / "seed.csv").write_text("\n".join(["user_id,Customer since", *joined]))
    product = Product(tmp_path)
    product("load", "shop", made_up.write(tmp_path / "shop", events=pl.concat([april, june])))
    product("build", "shop", "--set", "hidden_width=64", "--set", "vector_width=16")
    precision = {}
    for after in ("2026-05-01", "2026-07-01"):
        said = product("backtest", "shop", "seed.csv", "--after", after).stdout
        assert f"30 people who joined the seed on or after {after}" in said
        precision[after] = float(next(line for line in said.splitlines() if line.startswith("Blend")).split()[-1])
    assert precision["2026-05-01"] < 0.3 < 0.8 < precision["2026-07-01"]


def test_the_page_runs_a_backtest_and_refuses_a_date_without_timestamps(people, audience, work):
    url = reverse("new-backtest", args=[audience.seed.pk])
    people.owner.post(url)
    assert "6 people of the seed, chosen at random" in people.teammate.get(work().result_url).text
    assert people.outsider.get(Backtest.objects.first().get_absolute_url()).status_code == 404
    people.owner.post(url, {"after": "2026-01-01"})
    assert "cannot be wound back" in work().error


def test_a_dated_backtest_takes_profiles_only_from_a_version_of_its_time(universe):
    version = universe.latest_version
    loaded = timezone.localdate(version.created_at)
    assert "users" not in _sources(version, loaded - timedelta(1))
    assert _sources(version, loaded + timedelta(1))["users"] == version
