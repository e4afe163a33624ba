from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from audiences.core.accounts.credentials import reset_second_factor
from audiences.core.accounts.models import Account


class Command(BaseCommand):
    help = "Turn off an account's two-factor sign-in, for an admin who has lost both phone and recovery codes."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the account's username")

    def handle(self, name: str, **options: Any) -> None:
        account = Account.objects.filter(username=name).first()
        if not account:
            raise CommandError(f"There is no account named {name}.")
        reset_second_factor(account, by=None)
        self.stdout.write(f"Two-factor sign-in is off for {account}.")
