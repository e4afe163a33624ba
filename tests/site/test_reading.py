from playwright.sync_api import expect

from tests.site.steps import press, sign_in

STATUSES = ["maksettu"] * 3 + ["peruttu"]


def test_an_unknown_layout_is_asked_about_corrected_and_receipted(page, site, tmp_path):
    """Forty people bought for 12.50 each, and every fourth cancelled. Thirty of them take the newsletter."""
    rows = [
        f"{n};p{n}@example.com;{13 + n % 9}.03.2026;{STATUSES[n % 4]};12,50;{'yes' if n < 30 else 'no'}"
        for n in range(40)
    ]
    (tmp_path / "myynti.csv").write_text("\n".join(["Order;Sposti;Paiva;Status;Summa;Newsletter", *rows]))
    site.start()
    sign_in(page, site)
    page.get_by_role("link", name="Upload a universe").click()
    page.get_by_label("Name").fill("Shop")
    page.get_by_label("Tables").set_input_files(tmp_path / "myynti.csv")
    page.get_by_label("Build as soon as it is loaded").uncheck()
    press(page, "Upload")

    def tile(name):
        return page.locator(".tile", has=page.get_by_text(name, exact=True)).locator("strong")

    expect(page.get_by_text("3 things to settle")).to_be_visible()
    expect(page.get_by_text("p0@example.com")).to_be_visible()
    page.get_by_label("Summa").select_option("amount")
    expect(tile("Revenue")).to_have_text("500.00")
    page.get_by_label("“peruttu”").select_option("cancelled")
    expect(tile("Revenue")).to_have_text("375.00")
    page.get_by_label("“maksettu”").select_option("paid")
    page.get_by_label("Newsletter").select_option("refusal")
    expect(tile("Opted out")).to_have_text("30")
    press(page, "Confirm and load")
    page.get_by_role("link", name="Check the receipt").click()
    expect(page.get_by_text("30 by newsletter")).to_be_visible()

    press(page, "Correct how it was read")
    page.get_by_label("Newsletter").select_option("consent")
    expect(tile("Opted out")).to_have_text("10")
    press(page, "Confirm and load")
    page.get_by_role("link", name="Check the receipt").click()
    expect(page.get_by_text("10 by newsletter")).to_be_visible()
    figures = [tile(name).inner_text() for name in ("People", "Opted out", "Orders", "Revenue", "Dates")]
    assert figures == ["40", "10", "30", "375.00", "2026-03-13"]
