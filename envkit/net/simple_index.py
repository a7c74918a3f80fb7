"""Find where a locked file is served, since locks name no host."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

import msgspec

from envkit.errors import WorkError
from envkit.net import torch_index
from envkit.net.advice import login_page
from envkit.net.http import Http, retrying
from envkit.net.indexes import Indexes
from envkit.net.urls import local_path

_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.5"}
_ASKS_FOR_A_LOGIN = re.compile(r"""type=["']?password|<title>\s*(sign|log) ?(in|on)\s*<""", re.I)


class _File(msgspec.Struct, gc=False):
    url: str


class _Page(msgspec.Struct):
    files: list[_File]


def locations(http: Http, indexes: Indexes, project: str, filename: str) -> Iterator[str]:
    """URLs of a file, in the user's order of indexes. One that is down does not stop the rest."""
    failure = None
    for page in _pages(indexes, project, filename):
        try:
            links = links_on(http, page, project, re.split(r"[^\w.-]", filename)[0])
        except WorkError as error:
            failure = error
            continue
        paths = ((url, re.split("[?#]", url)[0]) for url in links)
        yield from (url for url, path in paths if unquote(path).endswith(f"/{filename}"))
    if failure:
        raise failure


def _pages(indexes: Indexes, project: str, filename: str) -> Iterator[str]:
    yield from indexes.find_links
    roots = [*indexes.extra, *filter(None, [indexes.main])]
    yield from (f"{root.rstrip('/')}/{project}/" for root in roots)
    if build := torch_index.build_named([filename]):
        yield torch_index.page_of(project, build, indexes.torch_options)


def links_on(http: Http, page: str, project: str, hint: str) -> list[str]:
    """At least those that hold `hint`. A page may list ten thousand files, and parsing is slow."""
    if path := local_path(page):
        index = path / "index.html" if path.is_dir() else path
        if index.is_file():
            return _anchors(index.read_text(errors="replace"), index.as_uri())
        return [file.as_uri() for file in path.glob("*")]

    def fetch() -> list[str]:
        with http.get(page, _ACCEPT) as response:
            if response.status_code == 404:
                return []
            data = bytearray()  # A response would hold it until the next garbage collection.
            for block in response.raise_for_status().iter_bytes():
                data += block
        base = str(response.url)
        try:
            listed = msgspec.json.decode(data, type=_Page).files
            return [urljoin(base, file.url) for file in listed if hint in file.url]
        except (msgspec.MsgspecError, ValueError, RecursionError):
            text = data.decode(response.encoding or "utf-8", "replace")
            if _ASKS_FOR_A_LOGIN.search(text):
                raise login_page(f"the file list of {project}", response.url.host) from None
            tags = re.split(r"(?=<[aA]\s)", text)
            return _anchors("".join(tag for tag in tags if hint in tag), base)

    return retrying(fetch, f"the file list of {project}")


def _anchors(html: str, base: str) -> list[str]:
    links = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag == "a" and (href := dict(attrs).get("href")):
                with contextlib.suppress(ValueError):
                    links.append(urljoin(base, href))

    with contextlib.suppress(AssertionError):  # How the parser gives up. Earlier links still count.
        Parser().feed(html)
    return links
