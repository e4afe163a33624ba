from django.apps import AppConfig


class AudiencesConfig(AppConfig):
    name = "audiences"

    def ready(self) -> None:
        # Importing these connects their signal receivers.
        import audiences.core.accounts.auditing
        import audiences.core.accounts.credentials
        import audiences.demo.tasks
        import audiences.exports.signals
        import audiences.upkeep.backups.ledger
        import audiences.upkeep.deleting.signals
        import audiences.upkeep.schedules.tasks  # noqa: F401
        from audiences.core.jobs.kinds import KINDS
        from audiences.kinds import KINDS as ALL_KINDS

        KINDS.update(ALL_KINDS)
