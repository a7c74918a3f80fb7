"""The files that conda's and pip's records say each installed package wrote."""

from __future__ import annotations

import base64
import contextlib
import csv
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from envkit.system import files

RECORD = re.compile(
    r"conda-meta/[^/]+\.json|(lib/python[^/]+|[Ll]ib)/site-packages/[^/]+\.dist-info/RECORD"
)
_PLACES = ("conda-meta/*.json", "lib/python*/site-packages/*/RECORD", "Lib/site-packages/*/RECORD")


class Listed(NamedTuple):
    sha256: str | None
    size: int | None


@dataclass(frozen=True)
class Package:
    title: str
    record: str
    """The path of its record, below the prefix."""
    installed_ns: int
    """When that record was written, which an installer does last."""
    files: Mapping[str, Listed]


def installed_packages(
    prefix: Path,
    moved: Mapping[str, str] | None = None,
    wanted: Callable[[str], bool] = bool,
) -> Iterator[Package]:
    """conda's come first. `moved` gives the usual paths of records that now lie elsewhere.

    `wanted` is asked about each record before it is read.
    """

    @cache
    def real(folder: str) -> str:
        """A record may name a file through a link to its folder, as lib64 is to lib."""
        parent, name = posixpath.split(folder)
        path = posixpath.join(real(parent), name) if parent else name
        with contextlib.suppress(OSError, ValueError):
            target = os.readlink(prefix / path)
            return posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return path

    def place(path: str) -> str:
        folder, _, name = path.rpartition("/")
        return f"{real(folder)}/{name}" if folder else name

    found = (path for pattern in _PLACES for path in sorted(prefix.glob(pattern)))
    records = {inner: inner for inner in (place(p.relative_to(prefix).as_posix()) for p in found)}
    for now, usual in {**records, **(moved or {})}.items():
        unreadable = (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error)
        with contextlib.suppress(*unreadable):
            if RECORD.fullmatch(usual) and wanted(usual):
                read = _conda if usual.endswith(".json") else _pip
                title, listed = read(prefix / now, usual)
                listed = {place(path): entry for path, entry in listed.items()}
                written = (prefix / now).stat().st_mtime_ns
                yield Package(title, usual, written, listed | {usual: Listed(None, None)})


def _conda(record: Path, _: str) -> tuple[str, dict[str, Listed]]:
    def key(path: str) -> str:
        """A package of pure Python may list its hashes from site-packages on."""
        return (
            path.replace("\\", "/").rpartition("/site-packages/")[2].removeprefix("site-packages/")
        )

    data = json.loads(record.read_bytes())
    entries = {key(e["_path"]): e for e in data.get("paths_data", {}).get("paths", ())}
    listed = {p.replace("\\", "/"): _conda_entry(entries.get(key(p), {})) for p in data["files"]}
    return f"{data['name']} {data['version']} (conda)", listed


def _conda_entry(entry: dict[str, Any]) -> Listed:
    """The installer may have written the prefix into a file, without noting the new hash."""
    plain = None if entry.get("prefix_placeholder") else entry.get("sha256")
    return Listed(entry.get("sha256_in_prefix") or plain, entry.get("size_in_bytes"))


def _pip(record: Path, usual: str) -> tuple[str, dict[str, Listed]]:
    info, listed = posixpath.dirname(usual), {}
    for path, digest, size in filter(None, csv.reader(files.read_text(record).splitlines())):
        inner = posixpath.normpath(f"{info}/../{path}".replace("\\", "/"))
        listed[inner] = Listed(_hexadecimal(digest), int(size) if size.isdecimal() else None)
    return f"{posixpath.basename(info).removesuffix('.dist-info').replace('-', ' ')} (pip)", listed


def _hexadecimal(digest: str) -> str | None:
    kind, _, stated = digest.partition("=")
    if kind != "sha256":
        return None
    return stated if len(stated) == 64 else base64.urlsafe_b64decode(stated + "==").hex()
