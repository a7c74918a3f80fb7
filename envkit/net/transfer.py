"""Download one file, going on from whatever part of it is there."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

import httpx

from envkit.errors import WorkError
from envkit.net.advice import login_page
from envkit.net.http import Http, retrying

_BLOCK = 1 << 20
# A dropped connection is forgiven if it brought this much, which bounds the retries by the size.
_HEADWAY = 1 << 16
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<")


def download(
    http: Http, url: str, part: Path, size: int, report: Callable[[int], None], setting: str
) -> None:
    """`size` is 0 where it is not known. `setting` names the mirror's setting, for advice."""
    furthest = _length(part)

    def advanced() -> bool:
        nonlocal furthest
        before, furthest = furthest, max(furthest, _length(part))
        return furthest - before >= _HEADWAY

    name = _name(url)
    retrying(lambda: _attempt(http, url, name, part, size, report), name, setting, advanced)


def exists(http: Http, url: str, setting: str) -> bool:
    """By asking for one byte, since signed URLs and some mirrors refuse HEAD."""

    def attempt() -> bool:
        with http.get(url, {"Accept-Encoding": "identity", "Range": "bytes=0-15"}) as response:
            if response.status_code in (404, 410):
                return False
            blocks = response.raise_for_status().iter_raw()
            if _PAGE.match(next(blocks, b"")):
                raise login_page(name, response.url.netloc.decode())
            if response.status_code == 206:
                list(blocks)  # Read to its end, the connection can be used again.
            return True

    name = _name(url)
    return retrying(attempt, name, setting)


def _attempt(
    http: Http, url: str, name: str, part: Path, size: int, report: Callable[[int], None]
) -> None:
    have = _length(part)
    if size and have >= size:
        return
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with http.get(url, headers) as response:
        if response.status_code == 416:
            return
        start = _start(response.raise_for_status(), have)
        blocks = response.iter_raw()
        first = next(blocks, b"")
        # Before the part is touched: what was downloaded is still good after signing in.
        if not start and _PAGE.match(first):
            raise login_page(name, response.url.netloc.decode())
        with part.open("r+b" if start else "wb", buffering=_BLOCK) as target:
            target.seek(start)
            done, shown = start + target.write(first), start
            for block in blocks:
                done += target.write(block)
                if size and done > size:
                    return  # It is another file, and may have no end. Its hash will say so.
                if done - shown >= _BLOCK:
                    report(shown := done)
        if done < size and "Content-Length" not in response.headers:
            raise httpx.ReadError("the connection closed early", request=response.request)


def _start(response: httpx.Response, have: int) -> int:
    if response.status_code != 206:
        return 0
    span = re.match(r"bytes (\d{1,18})-", response.headers.get("Content-Range", ""))
    if not span or int(span[1]) > have:
        raise WorkError(
            f"{response.url.netloc.decode()} sent another part of a file than was asked for",
            fault="network",
            next="run `envkit clean` to start the file afresh, and check the mirror and the proxy",
        )
    return int(span[1])


def _length(path: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _name(url: str) -> str:
    return url.partition("?")[0].partition("#")[0].rpartition("/")[2]
