"""Django looks for an app's models here; each lives with its subject."""

from audiences.accounts.models import Account, Grant, Team
from audiences.api.models import Token
from audiences.backtests.models import Backtest
from audiences.backups.models import Backup
from audiences.expansions.models import Audience, SeedCopy
from audiences.exports.models import Delivery, Export
from audiences.jobs.models import Folder, Job, Stray, Worker
from audiences.privacy.models import AuditEntry
from audiences.proof.models import Cohort, Experiment
from audiences.ranking.models import LiveEvent, Promotion, Ranker, Served, Trial
from audiences.recommending.models import Recommender
from audiences.schedules.models import Notice, Schedule
from audiences.seeds.models import Seed, UnmatchedRows
from audiences.universes.models import Build, Universe, Version

__all__ = [
    "Account",
    "Audience",
    "AuditEntry",
    "Backtest",
    "Backup",
    "Build",
    "Cohort",
    "Delivery",
    "Experiment",
    "Export",
    "Folder",
    "Grant",
    "Job",
    "LiveEvent",
    "Notice",
    "Promotion",
    "Ranker",
    "Recommender",
    "Schedule",
    "Seed",
    "SeedCopy",
    "Served",
    "Stray",
    "Team",
    "Token",
    "Trial",
    "Universe",
    "UnmatchedRows",
    "Version",
    "Worker",
]
