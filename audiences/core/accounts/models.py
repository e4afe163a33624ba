"""Accounts, their teams, and each team's rights in a universe."""

import secrets
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models, transaction


class Team(models.Model):
    name = models.CharField(max_length=80, unique=True)
    can_add_universes = models.BooleanField(
        "may add universes", default=False, help_text="The team gets every right to a universe that it adds."
    )

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name


class Account(AbstractUser):
    """Whoever signs in. A "user" is a member of a universe."""

    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True, related_name="accounts")
    # django-allauth's second factors and linked identities, which the type checker cannot find by itself.
    authenticator_set: Any
    socialaccount_set: Any

    class Meta:
        ordering = ("username",)

    @property
    def is_admin(self) -> bool:
        return self.is_superuser

    @property
    def has_two_factor(self) -> bool:
        return bool(self.authenticator_set.all())

    @property
    def has_sso(self) -> bool:
        """Whether an identity at an OpenID provider is linked to it."""
        return bool(self.socialaccount_set.all())

    @property
    def has_new_password(self) -> bool:
        """Whether a password was set and not yet saved. Django's upgrade of a hash at sign-in does not count."""
        return getattr(self, "_password", None) is not None

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        self.is_staff = self.is_superuser
        # Whoever had the old password may have made a token with it.
        if self.pk and self.has_new_password:
            self.tokens.all().delete()
        super().save(*args, **kwargs)


def same_address(one: str, other: str) -> bool:
    """Ignores the case of ASCII letters alone. Unicode's rules would take a Kelvin sign for a K."""
    return bool(one) and one.encode().lower() == other.encode().lower()


def accounts_at(address: str) -> list[Account]:
    """The accounts with this e-mail address, disabled ones too. Earlier releases let several share one."""
    candidates = Account.objects.filter(email__iexact=address)
    return [account for account in candidates if same_address(account.email, address)]


class Grant(models.Model):
    """What a team may do with a universe. Every right needs `view` too."""

    RIGHTS = ("view", "load", "export", "contacts", "serve")

    team = models.ForeignKey(Team, models.CASCADE, related_name="grants")
    universe = models.ForeignKey("audiences.Universe", models.CASCADE, related_name="grants")
    view = models.BooleanField(default=True, help_text="See the universe, and make seeds and audiences in it")
    load = models.BooleanField(default=False, help_text="Upload its tables, change its settings and build it")
    export = models.BooleanField(default=False, help_text="Download audiences")
    contacts = models.BooleanField(default=False, help_text="See and download plain e-mails and phones")
    serve = models.BooleanField(default=False, help_text="Ask for scores and recommendations, and send live events")

    class Meta:
        constraints = (models.UniqueConstraint(fields=("team", "universe"), name="one_grant_per_team_and_universe"),)

    def __str__(self) -> str:
        return f"{self.team} in {self.universe}"

    def rights(self) -> list[str]:
        """The names of the rights that are in force. Without `view`, none is."""
        return [right for right in self.RIGHTS if self.view and getattr(self, right)]


@transaction.atomic
def create_first_admin() -> str | None:
    """Create the account "admin" and return its random password. Returns None if there is an admin already."""
    if Account.objects.filter(models.Q(is_superuser=True) | models.Q(username="admin")).exists():
        return None
    password = secrets.token_urlsafe(12)
    Account.objects.create_superuser("admin", password=password)
    return password
