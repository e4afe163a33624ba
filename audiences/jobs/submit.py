"""Hand a job to the workers."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.files import File
from django.db import transaction

from audiences import storage
from audiences.models import Account, Experiment, Folder, Job, Schedule, Stray, Universe
from audiences.privacy.models import audit
from audiences.seeds.models import TeamWork


def submit(
    kind: str,
    title: str,
    account: Account | None,
    universe: Universe | None,
    uploads: Mapping[str, Sequence[File]] | None = None,
    on_behalf_of: TeamWork | Experiment | Schedule | Job | None = None,
    **arguments: Any,
) -> Job:
    """`uploads` gives files by their role in the job, such as "seed".

    The job goes to the team of what it is `on_behalf_of`, since its account may be an admin or have changed teams.
    """
    owner = on_behalf_of or account
    keys = {role: Stray.note() for role, files in (uploads or {}).items() if any(files)}
    for role, key in keys.items():
        storage.store_uploads(key, (uploads or {})[role])
    with transaction.atomic():
        job = Job.objects.create(
            kind=kind,
            title=title[:300],
            account=account,
            team=owner.team if owner else None,
            universe=universe,
            notify=arguments.get("scheduled", False),
            arguments={**arguments, "uploads": keys} if keys else arguments,
        )
        job.uploads.set([Folder.objects.create(key=key) for key in keys.values()])
        if names := [str(file.name) for role in keys for file in (uploads or {})[role]]:
            audit(account, "uploaded", f"{', '.join(names[:10])} ({title})", universe or arguments.get("name"))
        job.nudge()
    return job
