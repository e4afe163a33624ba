"""Hand a job to the workers."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from django.core.files import File
from django.db import transaction
from django.db.models import Model

from audiences.core import storage
from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from audiences.core.jobs.models import Folder, Job, PendingFolder


class OfTeam(Protocol):
    @property
    def team_id(self) -> int | None: ...


def submit(
    kind: str,
    title: str,
    account: Account | None,
    universe: Model | None,
    uploads: Mapping[str, Sequence[File]] | None = None,
    on_behalf_of: OfTeam | None = None,
    **arguments: Any,
) -> Job:
    """`uploads` gives files by their role in the job, such as "seed".

    The job goes to the team of what it is `on_behalf_of`, since its account may be an admin or have changed teams.
    """
    owner = on_behalf_of or account
    keys = {role: PendingFolder.note() for role, files in (uploads or {}).items() if any(files)}
    for role, key in keys.items():
        storage.store_uploads(key, (uploads or {})[role])
    with transaction.atomic():
        job = Job.objects.create(
            kind=kind,
            title=title[:300],
            account=account,
            team_id=owner.team_id if owner else None,
            universe_id=universe.pk if universe else None,
            notify=arguments.get("scheduled", False),
            arguments={**arguments, "uploads": keys} if keys else arguments,
        )
        job.uploads.set([Folder.objects.create(key=key) for key in keys.values()])
        if names := [str(file.name) for role in keys for file in (uploads or {})[role]]:
            audit(account, "uploaded", f"{', '.join(names[:10])} ({title})", universe or arguments.get("name"))
        job.nudge()
    return job
