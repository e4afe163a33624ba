from argparse import ArgumentParser
from typing import Any

from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import issue_token
from audiences.management.foreground import ForegroundCommand
from workers.core.errors import BadInput


class Command(ForegroundCommand):
    help = "Print a new API token, which acts as that account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("account")
        parser.add_argument("--name", default="from the command line", help="what will use it")

    def handle(self, *, account: str, name: str, **options: Any) -> None:
        holder = Account.objects.filter(username=account).first()
        if not holder:
            known = ", ".join(Account.objects.values_list("username", flat=True)[:20])
            advice = f"Choose from: {known}." if known else "`lookalike run` creates the first, admin."
            raise BadInput(f"There is no account “{account}”. {advice}")
        if not holder.is_active:
            raise BadInput(f"The account “{account}” is disabled. Let it sign in first, under Accounts.")
        print(issue_token(holder, name[:80]))
