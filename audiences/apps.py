from django.apps import AppConfig


class AudiencesConfig(AppConfig):
    name = "audiences"

    def ready(self) -> None:
        import audiences.accounts.auditing  # noqa: F401 - connects its signal receivers
