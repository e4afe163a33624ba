"""Django looks for an app's models here; each lives with its subject."""

from audiences.accounts.models import Account, Grant, Team
from audiences.backtests.models import Backtest
from audiences.expansions.models import Audience
from audiences.jobs.models import Folder, Job, Worker
from audiences.seeds.models import Seed
from audiences.universes.models import Build, Universe, Version

__all__ = [
    "Account",
    "Audience",
    "Backtest",
    "Build",
    "Folder",
    "Grant",
    "Job",
    "Seed",
    "Team",
    "Universe",
    "Version",
    "Worker",
]
