"""The manual in docs/, as HTML for the site."""

import re
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown import markdown

PACKAGE = Path(__file__).parent.parent
# The wheel carries the manual inside the package. A checkout has it beside the package.
ROOT = PACKAGE / "docs" if (PACKAGE / "docs").is_dir() else PACKAGE.parent / "docs"
INDEX = "README"
INDENTED_FENCE = re.compile(r"^( +)```.*?^\1```$", re.MULTILINE | re.DOTALL)
LINK_TO_PAGE = re.compile(r'(<a href="[^":#]+)\.md(?=[#"])')
LINK_TO_SOURCE = re.compile(r'<a href="\.\./\.\./[^"]*">(.*?)</a>')


@dataclass(frozen=True)
class ManualPage:
    title: str
    html: str


@cache
def pages() -> dict[str, Path]:
    """By address, such as "guides/exports". Only what is listed here or in `images` is ever served."""
    return {file.relative_to(ROOT).with_suffix("").as_posix(): file for file in ROOT.rglob("*.md")}


@cache
def images() -> dict[str, Path]:
    return {f"images/{file.name}": file for file in ROOT.glob("images/*.png")}


@cache
def read_page(address: str) -> ManualPage:
    """Addresses mirror the files, so a relative link only has to lose its ".md"."""
    text = pages()[address].read_text("utf-8")
    title = text.partition("\n")[0].lstrip("# ")
    # Unlike GitHub, this library does not see a fenced block that is indented under a list's entry.
    text = INDENTED_FENCE.sub(lambda fence: textwrap.dedent(fence[0]), text)
    html = markdown(text, extensions=["tables", "fenced_code", "sane_lists", "toc"])
    html = LINK_TO_PAGE.sub(r"\1", html)
    # The site does not serve the source code.
    html = LINK_TO_SOURCE.sub(r"\1", html)
    # What may scroll sideways must be within the keyboard's reach.
    html = html.replace("<pre>", '<pre tabindex="0">').replace("<table>", '<table tabindex="0">')
    return ManualPage(title, html)
