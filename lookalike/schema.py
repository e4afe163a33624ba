"""Keep the database migrated, at the cost of one query when it already is."""

import pkgutil
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection


def ensure_schema() -> None:
    if _migrations_on_disk() <= _migrations_applied():
        return
    from filelock import FileLock

    with FileLock(settings.HOME / "migrate.lock"):
        if connection.vendor == "postgresql":  # Machines that start together share no file to lock.
            connection.cursor().execute("SELECT pg_advisory_lock(hashtext('lookalike migrate'))")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        connection.close()


def _migrations_on_disk() -> set[tuple[str, str]]:
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def _migrations_applied() -> set[tuple[str, str]]:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT app, name FROM django_migrations")
            return set(cursor.fetchall())
    except DatabaseError:
        return set()
