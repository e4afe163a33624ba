import pytest
from django.db.backends.base.base import BaseDatabaseWrapper

from audiences.core.accounts.invitations import Invitation, invitation_with
from audiences.core.accounts.models import Account
from audiences.upkeep.backups.backup import back_up
from audiences.upkeep.backups.restore import restore
from tests.accounts.signing_in import KEY, add_second_factor
from tests.privacy.test_state_machine import connect_if_needed


def credentials(name):
    account = Account.objects.get(username=name)
    factors = {factor.type: factor.wrap() for factor in account.authenticator_set.all()}
    key = factors["totp"].instance.data["secret"] if factors else None
    codes = factors["recovery_codes"].get_unused_codes() if factors else []
    return key, codes, [identity.uid for identity in account.socialaccount_set.all()], account.email


@pytest.mark.django_db(transaction=True)
def test_a_restore_carries_credentials_and_undoes_no_later_change(tmp_path, monkeypatch):
    monkeypatch.setattr(BaseDatabaseWrapper, "ensure_connection", connect_if_needed)
    ann = Account.objects.create_superuser("ann", "ann@example.com")
    cy = Account.objects.create_user("cy")
    codes = add_second_factor(ann)
    ann.socialaccount_set.create(provider="oidc", uid="a")
    used = Invitation(is_superuser=True).issue(by=ann)
    back_up(tmp_path / "backup")

    invitation_with(used).accept(Account(username="new"))
    ann.authenticator_set.get(type="recovery_codes").wrap().validate_code(codes[0])
    ann.socialaccount_set.all().delete()
    Account.objects.filter(pk=ann.pk).update(email="new@example.com")
    later_codes = add_second_factor(cy, "A" * 32)
    cy.socialaccount_set.create(provider="oidc", uid="c")
    restore(tmp_path / "backup", replace=True)
    assert credentials("ann") == (KEY, codes[1:], [], "new@example.com")
    assert credentials("cy") == ("A" * 32, later_codes, ["c"], "")
    assert not invitation_with(used)

    Account.objects.all().delete()  # As on a new machine.
    restore(tmp_path / "backup", replace=True)
    assert credentials("ann") == (KEY, codes, ["a"], "ann@example.com")
    assert not invitation_with(used)
