"""Every relative link in the README and the manual leads somewhere."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.manual import inline, tokens_of
from tests.support.tools import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def anchors_of(path):
    """The names that GitHub gives to a page's headings."""
    tokens, names = tokens_of(path), []
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(part.content for part in heading.children).lower()
            names.append(re.sub(r"[^\w\- ]", "", words).replace(" ", "-"))
    return {f"{name}-{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)}


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_leads_to_a_file_and_a_heading(page):
    path, broken = ROOT / page, []
    for link in {token.attrs["href"] for token in inline(path, "link_open")}:
        address = urlsplit(link)
        target = path.parent / unquote(address.path) if address.path else path
        if not address.scheme and not (
            target.exists() and (not address.fragment or address.fragment in anchors_of(target))
        ):
            broken.append(link)
    assert sorted(broken) == []
