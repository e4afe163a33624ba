"""The job that gives the demo shop a segment and a finished test of it, by the code that a marketer's own would run."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.core.files.uploadedfile import SimpleUploadedFile
from django.dispatch import receiver
from django.utils import timezone

from audiences.core.accounts.models import Account
from audiences.core.forms import first_error
from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.expansions.models import Audience
from audiences.exports.models import Export
from audiences.exports.plan import Plan
from audiences.lift.forms import ResultForm
from audiences.segments.tasks import list_segment
from audiences.universes.models import Universe, made_by
from audiences.universes.signals import demo_built
from workers.core.errors import BadInput
from workers.demo.campaign import CAMPAIGN_COST, CAMPAIGN_DAYS, campaign_orders, last_day_of_shop
from workers.exports.naming import with_details

SEGMENT_NAME = "Lapsing customers"
LAPSING = {
    "all": [
        {"field": "orders", "op": ">=", "value": 1},
        {"not": {"field": "days_since_order", "op": "<=", "value": 90}},
    ]
}
TEST_NAME = "Win-back e-mail (made-up results)"
CONTROL_SHARE = 0.3
# Fixed, so that every demo has the same control group and the same result.
SALT = 1


@receiver(demo_built)
def start_set_up(universe: Universe, job: Job, **signal: Any) -> None:
    submit("demo", f"Make up a campaign in {universe}", job.account, universe, on_behalf_of=job)


def set_up(attempt: Attempt) -> None:
    account = attempt.job.account
    if not account:
        raise BadInput("The made-up campaign needs an account to own it.")
    segment = Audience(
        **made_by(attempt.job), name=SEGMENT_NAME, method=Audience.SEGMENT, size="100%", options={"rule": LAPSING}
    )
    list_segment(attempt, segment)
    loaded_on = timezone.localdate(segment.universe.created_at)
    first_day = last_day_of_shop(loaded_on) + timedelta(days=1)
    with attempt.finishing() as job:
        segment.save()
        export = _export_in_the_past(account, segment, first_day)
        _start_measuring(account, export)
        job.result_url = segment.get_absolute_url()


def _export_in_the_past(account: Account, segment: Audience, first_day: date) -> Export:
    """An export with a control group, dated so that its test has already ended."""
    began_at = timezone.make_aware(datetime.combine(first_day, time(hour=9)))
    plan = Plan(segment, control_share=CONTROL_SHARE)
    lift_test = plan.lift_test
    assert lift_test
    lift_test.name = TEST_NAME
    lift_test.salt = SALT
    lift_test.created_at = began_at
    lift_test.ends_at = began_at + timedelta(days=CAMPAIGN_DAYS - 1)
    export = plan.make(account)
    lift_test.cohorts.update(created_at=began_at)
    Export.objects.filter(pk=export.pk).update(created_at=began_at)
    return export


def _start_measuring(account: Account, export: Export) -> None:
    lift_test = export.lift_test
    assert lift_test
    people = with_details(lift_test.assigned(), export.identity)
    orders = SimpleUploadedFile("Made-up orders.csv", campaign_orders(people, lift_test.first_day))
    asked = {"start": lift_test.first_day, "end": lift_test.last_day, "cost": CAMPAIGN_COST}
    form = ResultForm(lift_test, data=asked, files={"file": orders})
    if not form.is_valid():
        raise BadInput(first_error(form))
    form.measure(account)
