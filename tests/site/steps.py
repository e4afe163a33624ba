"""What a person does in the browser."""

import csv


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign_in(page, site):
    page.goto(site.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(site.password)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}/")


def download(page, role="button"):
    with page.expect_download() as started:
        page.get_by_role(role, name="Download", exact=True).click()
    return list(csv.DictReader(started.value.path().read_text().splitlines()))


def audience_from_demo(page, site):
    sign_in(page, site)
    press(page, "Try the made-up demo shop")
    page.get_by_role("link", name="New audience").click(timeout=400_000)
    press(page, "Use the sample seed")
    press(page, "Find lookalikes")
    return download(page)
