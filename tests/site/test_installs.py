"""Fresh installs, outside the checkout, of what is committed."""

import subprocess
import sys
import venv

import pytest

from tests.running import ROOT, Product
from tests.site.steps import audience_from_demo
from workers.demo.people import hobbies

pytestmark = pytest.mark.release


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_yields_an_audience(page, tmp_path, source):
    package = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, tmp_path / "clone"], check=True)
        [package] = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", with_pip=True, symlinks=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "-q", package], check=True)
    site = Product(tmp_path, [tmp_path / "env/bin/lookalike"])
    try:
        site.start()
        rows = audience_from_demo(page, site)
        for address in ("guides/predictions", "images/prediction.png"):
            assert page.request.get(f"{site.url}/docs/{address}").ok
    finally:
        site.stop()
    hobby = hobbies()
    assert sum(hobby[int(row["user_id"][1:])] == 0 for row in rows) > 0.6 * len(rows) > 0
