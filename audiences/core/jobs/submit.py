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

MAX_TITLE = 300
MAX_AUDITED_FILES = 10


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
    """Store the uploads, and queue a job. `uploads` gives files by their role in the job, such as "seed".

    The job goes to the team of what it is `on_behalf_of`, since its account may be an admin or have changed teams.
    """
    owner = on_behalf_of or account
    files_by_role = {role: files for role, files in (uploads or {}).items() if any(files)}
    keys = {role: PendingFolder.note() for role in files_by_role}
    for role, files in files_by_role.items():
        storage.store_uploads(keys[role], files)
    file_names = [str(file.name) for files in files_by_role.values() for file in files]
    with transaction.atomic():
        job = Job.objects.create(
            kind=kind,
            title=title[:MAX_TITLE],
            account=account,
            team_id=owner.team_id if owner else None,
            universe_id=universe.pk if universe else None,
            notify=arguments.get("scheduled", False),
            arguments={**arguments, "uploads": keys} if keys else arguments,
        )
        job.uploads.set([Folder.objects.create(key=key) for key in keys.values()])
        if file_names:
            listed = ", ".join(file_names[:MAX_AUDITED_FILES])
            audit(account, "uploaded", f"{listed} ({title})", universe or arguments.get("name"))
        job.nudge()
    return job
