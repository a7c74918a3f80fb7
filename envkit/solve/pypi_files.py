"""Pick one file for each package in uv's solution."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from envkit.errors import NoStackError, WorkError
from envkit.net.urls import local_path
from envkit.solve.lock import PypiFile
from envkit.system import files


def required_hashes(constraints: Iterable[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The lines without their `--hash` options, and those hashes by package."""
    lines, hashes = [], {}
    for line in constraints:
        lines.append(line.partition("--hash")[0].strip())
        if found := re.findall(r"--hash[= ]sha256:(\w+)", line):
            hashes[str(canonicalize_name(re.split(r"[^\w.-]", line)[0]))] = found
    return lines, hashes


def choose_file(
    package: dict[str, Any], folder: Path, kept: Mapping[str, PypiFile], hashes: Collection[str]
) -> PypiFile:
    """`kept` holds an earlier lock's files by their names."""
    if not (entries := package.get("wheels") or [*filter(None, [package.get("sdist")])]):
        raise NoStackError(
            f"a project needs {package['name']} from a URL or a path",
            fault="unsolvable",
            next="list that too, under `direct` or the file's pip lines, or with --with",
        )

    # Every wheel listed fits the target; one built for it beats a pure-Python fallback.
    def rank(entry: dict[str, Any]) -> tuple[bool, bool, str]:
        name = _filename(entry)
        return name in kept, not name.endswith("-any.whl"), name

    for entry in sorted(entries, key=rank, reverse=True):
        file = _file(package, entry, folder)
        if not hashes or file.sha256 in hashes:
            earlier = kept.get(file.filename)  # Mirrors differ in whether they give sizes.
            same = earlier and earlier.sha256 == file.sha256 and earlier.size and not earlier.url
            return earlier if earlier and same else file
    raise WorkError(
        f"no file of {package['name']} {package['version']} has a hash that the recipe allows",
        fault="hash",
        found=f"sha256:{file.sha256} for {file.filename}",
        next="check the index, or add that --hash to the requirement",
    )


def _filename(entry: dict[str, Any]) -> str:
    where = unquote(urlsplit(entry["url"]).path) if "url" in entry else entry["path"]
    return str(entry.get("name") or Path(where).name)


def _file(package: dict[str, Any], entry: dict[str, Any], folder: Path) -> PypiFile:
    sha256, size = entry.get("hashes", {}).get("sha256"), entry.get("size", 0)
    if path := (local_path(entry["url"]) if "url" in entry else folder / entry["path"]):
        size = path.stat().st_size
        sha256 = sha256 or files.sha256_of(path)
    if not sha256:
        raise WorkError(
            f"the index gives no SHA-256 for {_filename(entry)}",
            fault="hash",
            next="use an index that lists hashes, or a find-links folder",
        )
    return PypiFile(package["name"], package["version"], _filename(entry), sha256, size)
