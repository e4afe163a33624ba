"""Signing in through a real OpenID provider on loopback, in Chromium, which enforces the Content-Security-Policy."""

from playwright.sync_api import expect

from tests.accounts.signing_in import code_for, issuer, provider_variables, set_claims  # noqa: F401
from tests.site.steps import press, sign_in


def through_provider(page, site, subject):
    page.context.clear_cookies()
    page.goto(site.url)
    press(page, "Continue with Acme ID")
    page.get_by_placeholder("sub").fill(subject)
    press(page, "Authorize")


def test_only_an_invited_and_verified_address_gets_in(page, site, issuer):  # noqa: F811
    # The provider's own page asks for a stylesheet on the internet.
    page.route("https://**/*", lambda route: route.fulfill(body=""))
    site.environment |= {**provider_variables(issuer), "LOOKALIKE_OIDC_NAME": "Acme ID"}
    site.start(workers=False)
    sign_in(page, site)
    page.goto(f"{site.url}/accounts/teams/new/")
    page.get_by_label("Name").fill("Growth")
    press(page, "Save team")
    page.get_by_role("link", name="Invite a colleague").click()
    page.get_by_label("E-mail").fill("cy@example.com")
    page.get_by_label("Team").select_option(label="Growth")
    press(page, "Invite")
    expect(page.locator("#link")).to_contain_text("/join/")

    set_claims(issuer, "uninvited", "dee@example.com")
    through_provider(page, site, "uninvited")
    expect(page.get_by_text("There is no account or invitation for dee@example.com")).to_be_visible()
    set_claims(issuer, "unverified", "cy@example.com", verified=False)
    through_provider(page, site, "unverified")
    expect(page.get_by_text("has not verified your e-mail address")).to_be_visible()
    assert site.query("SELECT username FROM audiences_account") == [("admin",)]

    set_claims(issuer, "invited", "cy@example.com")
    through_provider(page, site, "invited")
    page.wait_for_url(f"{site.url}/")
    teams = "SELECT username, name FROM audiences_account JOIN audiences_team ON team_id = audiences_team.id"
    assert site.query(teams) == [("cy", "Growth")]

    page.goto(f"{site.url}/password/")
    page.get_by_role("link", name="Set up two-factor sign-in").click()
    page.get_by_label("Authenticator code").fill(code_for(page.locator("#key").inner_text()))
    press(page, "Turn on")
    recovery_code = page.locator(".recovery-codes code").first.inner_text()
    through_provider(page, site, "invited")
    page.get_by_label("Code").fill(recovery_code)
    press(page, "Sign in")
    page.wait_for_url(f"{site.url}/")
