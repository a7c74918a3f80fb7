"""Refuse a package whose own lists of files lead outside the environment."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from envkit.errors import InputError

_LEAVES = re.compile(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)")


def refuse_escapes(filename: str, paths: Iterable[object]) -> None:
    if path := next(filter(_LEAVES.search, map(str, paths)), None):
        raise InputError(
            f"{filename} would write outside the environment, so nothing was installed",
            fault="bad_package",
            path=ascii(path)[:200],
            next="do not use this package, and tell whoever gave it to you",
        )


def conda_paths(package: Path) -> Iterator[object]:
    """rattler guards the unpacking, but links a file to wherever the package's own lists say."""
    info = package / "info"
    # What cannot be read here, rattler cannot read either.
    unreadable = contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError)
    with unreadable:
        yield from (
            item["_path"] for item in json.loads((info / "paths.json").read_bytes())["paths"]
        )
    with unreadable:
        yield from (info / "files").read_text(errors="replace").splitlines()
    with unreadable:
        points = json.loads((info / "link.json").read_bytes())["noarch"]["entry_points"]
        yield from (str(point).partition("=")[0].strip() for point in points)
