"""Stages that need nothing of each other, shared among the workers.

Each becomes a job of its own. The job that waits for them takes them up too, so it never waits for a free worker.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from audiences.jobs.attempt import Attempt
from audiences.jobs.process import Crashed, Stopped
from audiences.jobs.runner import run_job
from audiences.models import Folder, Job, Worker
from workers.errors import BadInput

POLL_SECONDS = 0.3


@dataclass
class Stage:
    title: str
    function: str
    reuse: list[Any]
    arguments: dict[str, Any] = field(default_factory=dict)

    def run(self, attempt: Attempt, until: float) -> Folder:
        return attempt.stage(self.title, self.function, until, self.reuse, **self.arguments)

    def earlier(self, attempt: Attempt) -> Folder | None:
        return attempt.earlier(self.function, self.reuse)

    def as_text(self) -> str:
        """Not as a JSON field, whose keys PostgreSQL would put in another order."""
        return json.dumps(asdict(self), default=lambda folder: {"$folder": folder.key})

    @classmethod
    def from_text(cls, text: str) -> "Stage":
        return cls(**json.loads(text, object_hook=lambda o: Folder(key=o["$folder"]) if "$folder" in o else o))


def builders(attempt: Attempt) -> int:
    """How many workers could share this job."""
    return 1 if attempt.job.foreground else max(1, Worker.alive().filter(queue="builds").count())


def side_by_side(attempt: Attempt, stages: Sequence[Stage], until: float) -> list[Folder]:
    since = attempt.progress

    def after(done: int) -> float:
        return since + (until - since) * done / len(stages)

    if len(stages) < 2 or builders(attempt) < 2:
        return [stage.run(attempt, after(number)) for number, stage in enumerate(stages, 1)]
    waiting = {_hand_out(attempt, stage).pk for stage in stages if not stage.earlier(attempt)}
    while parts := list(Job.objects.filter(pk__in=waiting).order_by("pk")):
        for part in [part for part in parts if not part.is_active]:
            waiting.remove(part.pk)
            _take_in(attempt, part)
        mine = next((part for part in parts if part.status == Job.Status.QUEUED), None)
        attempt.show((mine or parts[0]).title, after(len(stages) - len(waiting)))
        if mine:
            run_job(mine.pk, attempt.job.worker)
        attempt.pause(0 if mine or not waiting else POLL_SECONDS)
    return [stage.earlier(attempt) or stage.run(attempt, until) for stage in stages]


def _hand_out(attempt: Attempt, stage: Stage) -> Job:
    """An earlier attempt's part may still be running, on a worker that lived."""
    job, text = attempt.job, stage.as_text()
    with attempt.fenced():
        if part := job.parts.filter(status__in=Job.ACTIVE, cancel_requested=False, arguments__stage=text).first():
            return part
        part = job.parts.create(kind="stage", title=stage.title, universe=job.universe, arguments={"stage": text})
        part.nudge()
    return part


def _take_in(attempt: Attempt, part: Job) -> None:
    if part.status == Job.Status.FAILED:
        raise BadInput(part.error)
    if part.status == Job.Status.ERRORED:
        raise Crashed(part.error, part.traceback)
    if part.status == Job.Status.CANCELLED:
        raise Stopped
    attempt.log(f"{part.title}: {part.seconds:.1f} s{' on another worker' * (part.worker != attempt.job.worker)}")


def run_part(attempt: Attempt) -> None:
    Stage.from_text(attempt.job.arguments["stage"]).run(attempt, until=1)
    with attempt.finishing():
        pass
