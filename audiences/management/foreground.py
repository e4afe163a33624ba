"""What the commands share: they run the site's own jobs, here and now, and need no broker."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand
from django.urls import set_urlconf
from tqdm import tqdm

from audiences.core import storage
from audiences.core.audit import audit
from audiences.core.jobs.models import Job
from audiences.core.jobs.runner import run_job
from audiences.core.jobs.tidy import tidy_this_machine
from audiences.universes.models import Universe
from workers.core.errors import BadInput


class ForegroundCommand(BaseCommand):
    requires_system_checks = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def run_from_argv(self, argv: list[str]) -> None:
        # A job's result has a page. Loading the API's addresses too would add half a second to every command.
        set_urlconf("audiences.pages.urls")
        try:
            super().run_from_argv(argv)
        except (BadInput, storage.Unreachable) as error:
            sys.exit(str(error))


def universe_named(name: str) -> Universe:
    if universe := Universe.objects.filter(name=name).first():
        return universe
    known = ", ".join(Universe.objects.values_list("name", flat=True)[:20]) or "none yet"
    raise BadInput(f"There is no universe “{name}” (loaded: {known}). Load it first.")


def run_now(
    kind: str,
    title: str,
    universe: Universe | None,
    paths: Mapping[str, Path | str | None] | None = None,
    **arguments: Any,
) -> Job:
    """Run a job in this process, with a progress bar, and return it. Raises `BadInput` unless it succeeds.

    `paths` are its input files by role. A string is an address in a bucket.
    """
    named = {
        role: path if isinstance(path, str) else str(path.absolute()) for role, path in (paths or {}).items() if path
    }
    job = Job.objects.create(
        kind=kind, title=title[:300], universe=universe, foreground=True, arguments={**arguments, "paths": named}
    )
    if named:
        files = ", ".join(Path(path).name for path in named.values())
        audit(None, "uploaded", f"{files} ({title})", universe or arguments.get("name"))
    with tqdm(total=1, bar_format="{desc:24} {percentage:3.0f}% |{bar}| {elapsed}", disable=None, leave=False) as bar:

        def watch(stage: str, progress: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(progress - bar.n)

        run_job(job.pk, worker="command", watcher=watch)
    if settings.STORAGE_URL:  # This machine may run nothing else that would.
        tidy_this_machine()
    job.refresh_from_db()
    if job.status != Job.Status.DONE:
        if job.traceback:
            raise BadInput(f"{job.error} See job {job.pk} on the site.")
        raise BadInput(job.error or "Cancelled.")
    return job


@contextmanager
def handed_back(
    kind: str, title: str, universe: Universe, paths: Mapping[str, Path], **arguments: Any
) -> Iterator[Path]:
    """Run a job whose result is a folder of files for this command alone."""
    with tempfile.TemporaryDirectory(dir=settings.SCRATCH) as result:
        run_now(kind, title, universe, paths, result=result, **arguments)
        yield Path(result)
