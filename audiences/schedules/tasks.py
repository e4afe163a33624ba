"""Start what is due, and tell people when it went wrong. A run is a chain: load, build, a refresh per audience."""

import logging
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.utils import timezone

from audiences.accounts import access
from audiences.jobs.submit import submit
from audiences.models import Account, Audience, Job, Recommender, Schedule, Universe
from audiences.recommending.forms import start_preparing

logger = logging.getLogger(__name__)


def start_due() -> None:
    now = timezone.now()
    for schedule in list(Schedule.objects.filter(next_at__lte=now)):
        period = timedelta(hours=schedule.every_hours)
        # Runs that were missed are not made up for.
        following = schedule.next_at + period * (1 + (now - schedule.next_at) // period)
        with transaction.atomic():
            if Schedule.objects.filter(pk=schedule.pk, next_at=schedule.next_at).update(next_at=following):
                _start(schedule)


def _start(schedule: Schedule) -> None:
    universe, account = schedule.universe, schedule.account
    if universe.jobs.filter(notify=True, status__in=Job.ACTIVE).exists():
        return
    if not (
        account.is_active and "load" in access.rights(account, universe) and (account.is_admin or not schedule.source)
    ):
        error = f"The schedule's owner, {account}, may no longer do this. Save the schedule again as someone who may."
        failed = {"status": Job.Status.FAILED, "error": error, "notify": True, "ended_at": timezone.now()}
        Job.objects.create(
            kind="build", title=f"Build {universe}", universe=universe, account=account, team=schedule.team, **failed
        )
    elif schedule.source:
        arguments = {"paths": {"tables": schedule.source}, "mode": schedule.mode, "then_build": True}
        submit("load", f"Load {universe}", account, universe, None, on_behalf_of=schedule, scheduled=True, **arguments)
    else:
        submit("build", f"Build {universe}", account, universe, on_behalf_of=schedule, scheduled=True)


def refresh_audiences(universe: Universe, build: Job) -> None:
    """And its recommender."""
    for recommender in Recommender.objects.filter(universe=universe):
        start_preparing(universe, build.account, recommender.options, scheduled_by=build)
    for audience in Audience.objects.filter(universe=universe, refreshes=True):
        start_refresh(audience, audience.account, scheduled=True)


def start_refresh(audience: Audience, account: Account | None, scheduled: bool = False) -> Job:
    kind = "repredict" if audience.method == Audience.PREDICTED else "refresh"
    return submit(
        kind,
        f"Refresh {audience}",
        account,
        audience.universe,
        on_behalf_of=audience,
        audience=audience.pk,
        scheduled=scheduled,
    )


def mail_failures() -> None:
    stuck = Job.objects.filter(notify=True, status__in=(Job.Status.FAILED, Job.Status.ERRORED, Job.Status.WAITING))
    for job in list(stuck):
        if not stuck.filter(pk=job.pk).update(notify=False):
            continue
        # The cause may quote a cell, so it stays on the site.
        body = f"The scheduled job “{job}” did not finish, so audiences keep their earlier members.\n\n"
        link = f"{settings.SITE_URL or 'http://127.0.0.1:8000'}{job.get_absolute_url()}\n"
        for owner in _whom_to_tell(job):
            try:
                send_mail(f"Lookalike: {' '.join(job.title.split())} did not finish", body + link, None, [owner.email])
            except OSError as error:
                logger.warning("Job %s failed, and the e-mail about it could not be sent: %s", job.pk, error)


def _whom_to_tell(job: Job) -> set[Account]:
    """Only those who may see what the job's title names."""
    schedules = Schedule.objects.filter(universe=job.universe)
    accounts = {job.account, *(schedule.account for schedule in schedules)}
    if job.kind in ("load", "build"):
        # Whoever waits for an audience needs to know that its universe is stuck, too.
        waiting = Audience.objects.filter(universe=job.universe, refreshes=True)
        accounts.update(audience.account for audience in waiting)
    if job.team and not (job.account and _may_know(job.account, job)):
        accounts.update(job.team.accounts.all())
    return {account for account in accounts if account and account.email and _may_know(account, job)}


def _may_know(account: Account, job: Job) -> bool:
    if not account.is_active:
        return False
    if "audience" in job.arguments:
        return access.jobs(account).filter(pk=job.pk).exists()
    return access.universes(account).filter(jobs=job).exists()
