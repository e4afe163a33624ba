import shutil

import pytest
from django.db.backends.base.base import BaseDatabaseWrapper

from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import Token, issue_token
from audiences.core.audit import AuditEntry
from audiences.universes.models import Universe
from audiences.upkeep.backups.backup import back_up
from audiences.upkeep.backups.restore import restore
from tests.privacy.shop import Shop
from tests.privacy.test_forget import traces
from tests.privacy.test_state_machine import connect_if_needed
from tests.running import ROOT, Product
from workers.universe.sensitive.policy import Policy

DOWNLOAD = """
export = Export.objects.get(pk=1)
print(b"".join(export.send("ids")[1][0]).decode())
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A backup, and a copy of it that was carried off before u0092 was forgotten."""
    folder = tmp_path_factory.mktemp("shop")
    shutil.unpack_archive(ROOT / "tests/homes/format-1.zip", folder)
    shop = Product(folder, installation={})
    shop("backup", "backup")
    shutil.copytree(folder / "backup", folder / "carried")
    assert "u0092" in shop.python(DOWNLOAD)
    shop("forget", "shop", "u0092@example.com")
    shop.audience = shop.python(DOWNLOAD)
    assert "u0092" not in shop.audience
    return shop


def test_a_restore_serves_the_same_audience_less_whoever_was_forgotten_since(shop, tmp_path):
    new = Product(tmp_path)
    assert "less 1 user" in new("restore", shop.folder / "backup").stdout
    assert new.python(DOWNLOAD) == shop.audience
    assert traces(new.home, details=[b"u0092"]) == []
    assert "asked to be forgotten" in new("load", "shop", shop.folder / "tables").stdout
    assert "--replace" in new("restore", shop.folder / "backup", check=False).stderr


def test_a_backup_that_was_never_told_is_told_by_what_it_replaces(shop, tmp_path):
    aside = tmp_path / "aside"
    (shop.folder / "backup").rename(aside)
    try:
        assert "less 1 user" in shop("restore", "carried", "--replace").stdout
        assert "less 1 user" in Product(tmp_path)("restore", shop.folder / "carried", "--forgotten", aside).stdout
    finally:
        aside.rename(shop.folder / "backup")
    assert shop.python(DOWNLOAD) == shop.audience


def test_a_damaged_backup_is_refused_and_changes_nothing(shop, tmp_path):
    damaged = shutil.copytree(shop.folder / "backup", tmp_path / "damaged")
    next(damaged.rglob("ranking.parquet")).write_bytes(b"")
    assert "gone or changed" in shop("restore", damaged, "--replace", check=False).stderr
    assert "there already" in shop("backup", damaged, check=False).stderr
    assert shop.python(DOWNLOAD) == shop.audience


def test_a_first_load_that_a_backup_caught_unfinished_is_not_run_again(tmp_path):
    site = Product(tmp_path)
    site.python("Job.objects.create(kind='load', title='Load shop', arguments={'name': 'shop'})")
    site("backup", "backup")
    site("restore", "backup")
    assert site.query("SELECT status FROM audiences_job") == [("failed",)]


def test_a_restore_opts_nobody_back_in(tmp_path):
    site = Product(tmp_path)
    users = tmp_path / "users.csv"
    users.write_text("user_id,email,unsubscribed\n1,a@x.com,\n2,b@x.com,\n3,c@x.com,\n")
    site("load", "shop", users)
    site("backup", "backup")
    (tmp_path / "out.csv").write_text("a@x.com")
    site("optout", "shop", "out.csv")
    users.write_text("user_id,email,unsubscribed\n2,new@x.com,yes\n3,c@x.com,\n")
    site("load", "shop", users)
    for installation in (site, Product(tmp_path / "elsewhere")):
        installation("restore", tmp_path / "backup", "--replace")
        assert installation.python("print(Universe.objects.get().opted_out())") == "2"


@pytest.mark.django_db(transaction=True)
def test_a_restore_keeps_revoked_tokens_new_passwords_marks_and_the_audit_log(tmp_path, monkeypatch):
    monkeypatch.setattr(BaseDatabaseWrapper, "ensure_connection", connect_if_needed)
    shop = Shop(tmp_path)
    shop.load("user_id,email,plan\n1,a@x.com,gold\n2,b@x.com,free\n")
    other = Account.objects.create_user("other", password="leaked")
    for name in ("revoked", "kept"):
        issue_token(shop.admin, name)
    back_up(tmp_path / "backup")

    Token.objects.get(name="revoked").delete()
    other.set_password("changed")
    other.save()
    Universe.objects.update(settings=Policy().with_mark("column", "plan", True).as_settings())
    shop.forget("1")
    restore(tmp_path / "backup", replace=True)

    assert [token.name for token in Token.objects.all()] == ["kept"]
    assert Account.objects.get(username="other").check_password("changed")
    assert shop.universe.policy.marks("column") == {"plan": True}
    assert AuditEntry.objects.filter(action="forgot").count() == 1
