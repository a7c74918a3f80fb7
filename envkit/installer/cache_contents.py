"""Tell what envkit, rattler and uv wrote in the cache from whatever else lies there.

ENVKIT_HOME may be a scratch folder that had a `cache` of its own, so no folder counts as envkit's
by its name alone.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from envkit.installer.unpacked import read_manifest
from envkit.system import files

_TEMPORARY = r"\.[^/]*\.[0-9a-f]{8}\.tmp|\.tmp\w{6}(/.*)?"
_ENTRY = r"[0-9a-f]{16}"
_PACKAGE = r"[^/]+-[^/-]+-[^/-]+"
_UV = (
    r"CACHEDIR\.TAG|\.gitignore|\.lock|(archive|builds|built-wheels|environments|flat-index|git"
    r"|interpreter|sdists|simple|wheels)-v\d+/(\.git|\.gitignore|[^/]*\.(lock|rkyv|msgpack)|[^/]+/.*)"
)
# For each part of the cache, the files that are known by their names.
_NAMES = {
    "packages": rf"{_ENTRY}/(seal|lock|part(\.conda|\.tar\.bz2)?|{_PACKAGE}\.lock|{_TEMPORARY})",
    "wheels": rf"{_ENTRY}/(seal|lock|part|members|whole|{_TEMPORARY})",
    "bytecode": rf"{_ENTRY}-[0-9a-f]{{64}}\.zip|{_TEMPORARY}",
    "conda": rf"\.cache\.lock|{_PACKAGE}\.lock|{_TEMPORARY}",
    "uv": rf"{_UV}|{_TEMPORARY}",
    "built": rf"{_UV}|{_TEMPORARY}",
    "repodata": r"[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v\d+)"
    rf"|(provides|shards-v\d+)/([0-9a-f]{{64}}\.\w+|{_TEMPORARY})|{_TEMPORARY}",
    "solved": rf"[0-9a-f]{{32}}\.[\w-]+\.json|{_TEMPORARY}",
}
PARTS = tuple(_NAMES)


def own_files(part: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """A link in place of a part is the user's way to keep it elsewhere, and is not followed."""
    if part.is_dir() and not part.is_symlink():
        is_own = _test_for(part)
        for inner, found in files.walk(part, with_folders=True):
            if not inner.endswith("/") and is_own(inner, found):
                yield files.long_form(part / inner), found


def certificate_bundles(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in folder.glob("certificates-*.pem"):
        if re.fullmatch(rf"certificates-{_ENTRY}", path.stem) and not path.is_symlink():
            yield path, path.stat()


def delete_own(part: Path) -> None:
    """With the folders that this leaves empty."""
    for path, _ in [*own_files(part)]:  # Some of them tell whose the others are.
        files.remove_entry(path, folder=False)
    if part.is_dir() and not part.is_symlink():
        folders = [i for i, _ in files.walk(part, with_folders=True) if i.endswith("/")]
        for inner in reversed(["", *folders]):
            with contextlib.suppress(OSError):
                files.long_form(part / inner).rmdir()


def _test_for(part: Path) -> Callable[[str, os.stat_result], bool]:
    named = re.compile(_NAMES[part.name])
    unpacked = re.compile(rf"((?:{_ENTRY}/)?{_PACKAGE})/(.*)")
    listed = cache(lambda package: _files_of_package(part / package))
    wheel = re.compile(rf"({_ENTRY}/(?:unpacked|built-[\w-]+-\d+\.\d+))/(.*)")
    in_manifest = cache(lambda folder: _files_of_wheel(part / folder))

    def is_own(inner: str, found: os.stat_result) -> bool:
        if named.fullmatch(inner):
            return inner != ".gitignore" or (part / inner).read_bytes().strip() == b"*"
        if part.name in ("packages", "conda") and (match := unpacked.fullmatch(inner)):
            paths = listed(match[1])
            return paths is None or match[2] in paths
        if part.name == "wheels" and (match := wheel.fullmatch(inner)):
            paths = in_manifest(match[1])
            return paths is None or match[2] in paths or bool(re.fullmatch(_TEMPORARY, match[2]))
        if part.name == "wheels" and re.fullmatch(rf"{_ENTRY}/[^/]+", inner):
            return _is_the_download(part / inner, found)
        return False

    return is_own


def _files_of_package(folder: Path) -> set[str] | None:
    """Of an unpacked conda package. None stands for all: its unpacking was cut short."""
    if not Path(f"{folder}.lock").exists():
        return None if any(folder.parent.glob("part.*")) else set()
    paths = set()
    with contextlib.suppress(OSError):
        paths |= {f"info/{inner}" for inner, _ in files.walk(folder / "info")}
        paths |= set(files.read_text(folder / "info/files").splitlines())
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        listed = json.loads((folder / "info/paths.json").read_bytes())["paths"]
        paths |= {entry["_path"] for entry in listed}
    return paths


def _files_of_wheel(folder: Path) -> set[str] | None:
    """None stands for all: its unpacking was cut short, or its manifest is damaged."""
    manifest = read_manifest(folder)
    return {"manifest", *(path for path, _ in manifest.members())} if manifest else None


def _is_the_download(path: Path, found: os.stat_result) -> bool:
    """An entry is named by the hash of its file, and its seal has that file's size and time."""
    with contextlib.suppress(OSError):
        if path.with_name("seal").read_text().endswith(f" {found.st_size} {found.st_mtime_ns}"):
            return True
    with contextlib.suppress(OSError):
        return path.is_file() and files.sha256_of(path).startswith(path.parent.name)
    return False
