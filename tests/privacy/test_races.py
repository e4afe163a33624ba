"""A load and an opt-out that rewrite the same identity table at once."""

import pytest

from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Job

USERS = "user_id,email\nann,ann@x.com\nbob,bob@x.com\n"
MORE_USERS = USERS + "cy,cy@x.com\ndee,dee@x.com\n"


@pytest.mark.parametrize(("slower", "faster"), [("load", "opt-out"), ("opt-out", "load")])
def test_a_load_and_an_opt_out_that_race_both_take_effect(keeper, monkeypatch, slower, faster):
    keeper.load(USERS)
    start = {
        "load": lambda: keeper.load(MORE_USERS),
        # One of these is a user already, and the other arrives with the load.
        "opt-out": lambda: keeper.opt_out("email\nbob@x.com\ndee@x.com\n"),
    }
    run_stage = Attempt.run

    def run_stage_then_let_the_other_job_finish(attempt, *arguments, **options):
        output = run_stage(attempt, *arguments, **options)
        monkeypatch.setattr(Attempt, "run", run_stage)
        start[faster]()
        return output

    monkeypatch.setattr(Attempt, "run", run_stage_then_let_the_other_job_finish)
    start[slower]()

    assert "starts again" in Job.objects.filter(kind=slower).latest("pk").log
    assert keeper.universe.latest_version.number == 2
    assert keeper.universe.opted_out() == 2
    assert keeper.listed() == ["ann", "cy"]
