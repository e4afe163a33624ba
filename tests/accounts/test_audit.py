from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from audiences.core.accounts.models import Team
from audiences.core.audit import AuditEntry
from tests import made_up
from tests.api.test_api import with_token


def entries():
    return [(str(entry), entry.universe) for entry in AuditEntry.objects.order_by("pk")]


def test_changes_through_the_api_name_who_made_them(people, universe):
    api = with_token(people.admin)[0]
    team = api.post("/api/teams", {"name": "Growth", f"rights_{universe.pk}": "export"}).json()["id"]
    api.post(f"/api/teams?id={team}", {f"rights_{universe.pk}": "serve", "can_add_universes": True})
    api.post(f"/api/teams?id={team}", {"name": "Growth"})
    api.post("/api/accounts", {"username": "new", "new_password": "a long password", "is_superuser": True})
    api.post(f"/api/accounts?id={people.owner.account.pk}", {"team": team, "is_active": False})
    assert entries() == [
        ("admin created the token “script 0” of admin", ""),
        ("admin created the team Growth", ""),
        ("admin granted view, export for the team Growth", "shop"),
        ("admin changed the team Growth (may add universes: no → yes)", ""),
        ("admin granted serve for the team Growth", "shop"),
        ("admin revoked export for the team Growth", "shop"),
        ("admin created the account new (admin: no → yes)", ""),
        ("admin changed the account owner (team: ours → Growth; may sign in: yes → no)", ""),
    ]


def test_changes_in_django_admin_are_logged_with_their_universe(people, universe, audience):
    def post(page, record, **form):
        people.admin.post(reverse(f"admin:audiences_{page}", args=[record.pk]), form)

    theirs = Team.objects.get(name="theirs")
    post("grant_change", people.grant.get(), view=True, load=True, export=True, serve=True)
    post("audience_change", audience, name=audience.name, team=theirs.pk)
    post("team_delete", theirs, post="yes")
    post("universe_change", universe, name="store")
    post("universe_delete", universe, post="yes")
    assert entries() == [
        ("admin revoked contacts for the team ours", "store"),
        ("admin handed over the audience Like the best from ours to theirs", "store"),
        ("admin revoked view, load, export, contacts, serve for the team theirs", "store"),
        ("admin deleted the team theirs", ""),
        ("admin renamed the universe shop to store", "store"),
        ("admin deleted the universe store", "store"),
        ("admin revoked view, load, export, serve for the team ours", "store"),
    ]


def test_a_first_upload_and_the_rights_that_it_brings_name_the_new_universe(people, work):
    Team.objects.update(can_add_universes=True)
    users = SimpleUploadedFile("users.csv", made_up.users().write_csv().encode())
    with_token(people.owner)[0].post("/api/universes", {"name": "New", "tables": users, "then_build": False})
    assert work().status == "done"
    assert entries()[1:] == [
        ("owner uploaded users.csv (Load New)", "New"),
        ("owner granted view, load, export, contacts, serve for the team ours", "New"),
    ]
