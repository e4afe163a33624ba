"""charts.js and reach.js in Chromium, on a page that holds little but a chart."""

from pathlib import Path

import pytest
from django.utils.html import json_script
from playwright.sync_api import expect

import audiences
from tests.charts.test_charts import STRONG, drawn

STATIC = Path(audiences.__file__).parent / "static" / "lookalike"
BARS = """<svg class="chart" id="bars" viewBox="0 0 100 20">
  <rect x="10" width="5" height="20" data-tip="First"/><rect x="80" y="15" width="5" height="5" data-tip="<b>Last"/>
</svg>"""


def open_page(page, curve, chart=""):
    html = f"""<!doctype html><link rel="stylesheet" href="charts.css">
    <script type="module" src="charts.js"></script><script type="module" src="reach.js"></script>
    <div id="reach" data-available="1000" data-whom="them">
      <b data-show="people"></b><input type="range" hidden><input name="size" value="5%"><p data-show="finding"></p>
    </div>
    {json_script(curve, "curve")}<details><summary>How</summary>{chart}</details>"""
    page.route("**/*.{js,css}", lambda route: route.fulfill(path=STATIC / Path(route.request.url).name))
    page.route("**/page", lambda route: route.fulfill(body=html, content_type="text/html"))
    page.goto("http://localhost/page")


def test_a_folded_chart_follows_the_size_and_is_read_from_the_keyboard(page):
    open_page(page, STRONG, drawn("reach_chart given", {"curve": STRONG}))
    page.fill("[name=size]", "10%")
    expect(page.locator("[data-show=finding]")).to_contain_text("about 50% of them")
    page.locator("summary").click()
    page.keyboard.press("Tab")
    expect(page.locator(".chart-tip")).to_contain_text("Top 0.1%")
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("[aria-live]")).to_contain_text("Top 19.5%")
    expect(page.locator(".chart-tip")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".chart-tip")).to_be_hidden()
    marker = page.locator(".marker circle").bounding_box()
    tick = page.get_by_text("10%", exact=True).bounding_box()
    assert marker["x"] + marker["width"] / 2 == pytest.approx(tick["x"] + tick["width"] / 2, abs=1)


def test_a_size_is_counted_without_a_curve_and_a_later_chart_has_tips(page):
    open_page(page, [])
    expect(page.locator("[data-show=people]")).to_have_text("50")
    expect(page.locator("[type=range]")).to_be_hidden()
    page.evaluate("bars => document.body.insertAdjacentHTML('beforeend', bars)", BARS)
    expect(page.locator("#bars")).to_have_attribute("tabindex", "0")
    page.locator("#bars").hover(position={"x": 900, "y": 20})
    expect(page.locator(".chart-tip")).to_have_text("<b>Last")
