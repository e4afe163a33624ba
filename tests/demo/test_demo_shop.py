from datetime import date, timedelta

import pytest

from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Job
from audiences.core.jobs.runner import run_job
from audiences.lift.models import LiftTest
from audiences.universes.loading import start_demo
from audiences.universes.models import Universe
from audiences.universes.signals import demo_built
from workers.demo.campaign import CAMPAIGN_DAYS, last_day_of_shop


@pytest.mark.parametrize(
    ("today", "last_day"), [(date(2027, 3, 28), date(2027, 1, 31)), (date(2027, 3, 29), date(2027, 2, 28))]
)
def test_the_shop_ends_with_a_month_and_its_campaign_before_today(today, last_day):
    assert last_day_of_shop(today) == last_day
    assert last_day + timedelta(days=CAMPAIGN_DAYS) < today


def test_it_loads_without_a_question_and_its_made_up_campaign_worked(stored, work):
    """The build is left to the browser tests, since nothing here needs it."""
    run_job(start_demo(Account.objects.create_user("admin", is_superuser=True)).pk, "test")
    universe = Universe.objects.get()
    receipt = universe.latest_version.folder.summary["receipt"]
    assert universe.currency == "USD"
    assert "country" in receipt["profile_columns"]
    assert receipt["purchases"] > receipt["orders"] > 3 * receipt["users"]

    build = Job.objects.get(kind="build")
    build.cancel()
    demo_built.send(Universe, universe=universe, job=build)
    job = work()
    assert (job.kind, job.status, job.error) == ("measure", "done", "")
    lift_test = LiftTest.objects.get()
    result = lift_test.shown_result
    assert "made-up" in lift_test.name
    assert not lift_test.is_running
    assert lift_test.first_day == date.fromisoformat(receipt["last"]) + timedelta(days=1)
    assert result["verdict"] == "it worked"
    assert result["lift"] == pytest.approx(0.19 / 0.12 - 1, abs=0.05)
    assert 1 < result["return_on_spend"] < 6
