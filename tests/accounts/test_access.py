"""Every URL, tried as each kind of visitor. A new URL fails here until it has a rule."""

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver, reverse

from audiences.models import Account, Team

SIGNED_IN = {"owner", "teammate", "outsider", "teamless", "admin"}
GRANTED = SIGNED_IN - {"teamless"}
TEAM = GRANTED - {"outsider"}
ADMIN = {"admin"}

# URL name: what its number stands for, who may use it, and the right that it needs beyond `view`.
RULES = {
    **dict.fromkeys(
        ["audiences", "seeds", "new-seed", "universes", "jobs", "password", "sign-out"], (None, SIGNED_IN, None)
    ),
    **dict.fromkeys(["accounts", "new-account", "new-team", "new-universe", "load-demo"], (None, ADMIN, None)),
    "sign-in": (None, {*SIGNED_IN, "anonymous"}, None),
    "sample-seed": (None, GRANTED, None),
    "account": ("account", ADMIN, None),
    "team": ("team", ADMIN, None),
    **dict.fromkeys(["universe", "new-rule", "count-rule"], ("universe", GRANTED, None)),
    **dict.fromkeys(
        ["load-universe", "build-universe", "universe-settings", "universe-events"], ("universe", GRANTED, "load")
    ),
    **dict.fromkeys(["seed", "delete-seed", "new-backtest", "correct-seed", "unmatched-rows"], ("seed", TEAM, None)),
    **dict.fromkeys(["audience", "delete-audience", "seed-from-group"], ("audience", TEAM, None)),
    "backtest": ("backtest", TEAM, None),
    "download-audience": ("audience", TEAM, "export"),
    **dict.fromkeys(["job", "cancel-job", "retry-job", "answer-load"], ("job", TEAM, None)),
}


def url_names(patterns):
    for pattern in patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern.name
        elif pattern.app_name != "admin":
            yield from url_names(pattern.url_patterns)


def gets_in(client, url):
    """By GET or else by POST, with whatever that changes undone."""
    cookies = {name: morsel.value for name, morsel in client.cookies.items()}
    with transaction.atomic():
        response = client.get(url)
        if response.status_code == 405:
            response = client.post(url)
        transaction.set_rollback(True)
    client.cookies.load(cookies)
    assert response.status_code in (200, 302, 403, 404)
    return response.status_code < 400 and "?next=" not in response.get("Location", "")


def test_every_url_has_a_rule():
    assert set(url_names(get_resolver().url_patterns)) == set(RULES)


def test_every_url_admits_only_whom_it_should(people, audience, work):
    people.owner.post(reverse("new-backtest", args=[audience.seed.pk]))
    audience.backtest = work().backtest
    audience.universe.is_demo = True
    audience.universe.save()
    for name, (subject, allowed, right) in RULES.items():
        url = reverse(name, args=[getattr(audience, subject, audience).pk] if subject else [])
        assert {who for who in [*SIGNED_IN, "anonymous"] if gets_in(getattr(people, who), url)} == allowed, name
        for withdrawn in filter(None, [right, subject and "view"]):
            people.grant.update(**{withdrawn: False})
            assert not gets_in(people.owner, url), (name, withdrawn)
            people.grant.update(**{withdrawn: True})


def test_django_admin_is_for_admins(people, audience):
    for model in ("audience", "seed", "universe", "job", "team"):
        url = reverse(f"admin:audiences_{model}_change", args=[getattr(audience, model, audience).pk])
        assert [who for who in SIGNED_IN if gets_in(getattr(people, who), url)] == ["admin"]


@pytest.mark.parametrize(
    ("page", "text"), [("audiences", "Like the best"), ("seeds", ">Best<"), ("jobs", "Expand Best")]
)
def test_lists_show_only_the_teams_own(people, audience, page, text):
    assert {who for who in SIGNED_IN if text in getattr(people, who).get(reverse(page)).text} == TEAM


def test_what_a_command_made_is_the_admins(people, audience):
    audience.team = None
    audience.save()
    assert {who for who in SIGNED_IN if gets_in(getattr(people, who), audience.get_absolute_url())} == ADMIN


def test_contacts_need_their_own_right(people, audience):
    assert "@example.com" in people.owner.get(audience.get_absolute_url()).text
    people.grant.update(contacts=False)
    assert "@example.com" not in people.owner.get(audience.get_absolute_url()).text
    assert not gets_in(people.owner, f"{audience.get_absolute_url()}download/?contacts=on")


@pytest.mark.parametrize("url", ["/sign-in/", "/admin/login/"])
def test_sign_in_is_throttled(db, client, url):
    Account.objects.create_superuser("admin", password="the right password")
    for _ in range(5):
        client.post(url, {"username": "admin", "password": "a wrong one"})
    assert client.post(url, {"username": "admin", "password": "the right password"}).status_code == 429


def test_an_admin_makes_a_team_and_an_account_that_can_use_it(people, universe, client):
    people.admin.post(reverse("new-team"), {"name": "Growth", f"rights_{universe.pk}": ["export"]})
    account = {"username": "new", "new_password": "a long password", "is_active": True}
    people.admin.post(reverse("new-account"), {**account, "team": Team.objects.get(name="Growth").pk})
    client.post(reverse("sign-in"), {"username": "new", "password": "a long password"})
    assert gets_in(client, universe.get_absolute_url())
    assert not gets_in(client, reverse("load-universe", args=[universe.pk]))


def test_an_admin_cannot_lock_themselves_out(people):
    people.admin.post(reverse("account", args=[people.admin.account.pk]), {"username": "renamed"})
    assert Account.objects.filter(username="renamed", is_superuser=True, is_active=True).exists()
