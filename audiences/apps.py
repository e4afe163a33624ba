from django.apps import AppConfig


class AudiencesConfig(AppConfig):
    name = "audiences"

    def ready(self) -> None:
        # Importing these connects their signal receivers.
        import audiences.accounts.auditing
        import audiences.deleting.signals  # noqa: F401
