import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.running import Product


@pytest.fixture
def page():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        pytest.skip("the browser tests need Chromium on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("response", lambda response: response.status >= 400 and faults.append(response.url))
        yield page
        assert not faults


@pytest.fixture
def site(tmp_path):
    product = Product(tmp_path, LOOKALIKE_LEASE_SECONDS="6")
    yield product
    product.stop()
