"""The list of the files that an install wrote, each with its size and time.

It is made from what the installers recorded, never from what lies in the folder: the user may
save a file there at any moment.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from envkit.environment.package_files import installed_packages
from envkit.errors import InputError
from envkit.system import files, limits
from envkit.system.layout import Layout

VERSION = 2
NOTES = "etc/envkit/written-by-checks.jsonl"
SMALL = 1 << 20
"""Bytes. A file below this size is quick enough to hash whenever there is a doubt."""
_PACKAGE_FOLDERS = re.compile(
    r"(s?bin|lib(64|exec|s|rary)?|etc|share|include|ssl|var|scripts|dlls|cuda|conda-meta"
    r"|\.envkit-fixes)/",
    re.IGNORECASE,
)
_CLOCK_TICK_NS = 20_000_000  # File times come from a coarser clock than Python's.


@dataclass(frozen=True)
class Contents:
    stamps: Mapping[str, str | None] = field(default_factory=dict)
    """By path. Version 1 of the format has the paths alone."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """Of the small files that no package's record lists."""
    complete: bool = False
    """False until the last file of the install is in place."""
    written_ns: int = 0


def among_packages(inner: str) -> bool:
    """Whether a path is in one of the folders that packages fill, and that programs load from."""
    return bool(_PACKAGE_FOLDERS.match(inner))


def stamp(prefix: Path, inner: str, found: os.stat_result) -> str:
    """What changes whenever the file is written or replaced."""
    if stat.S_ISLNK(found.st_mode):
        return f"link {os.readlink(files.long_form(prefix / inner))}"
    return f"{found.st_size} {found.st_mtime_ns}"


def record_contents(prefix: Path, written: Iterable[Path]) -> None:
    """Finish the list. `written` holds the files that envkit itself wrote."""
    own = [*read_contents(prefix).stamps, *(p.relative_to(prefix).as_posix() for p in written)]
    own += ["conda-meta/pinned", "CACHEDIR.TAG"]
    listed = [path for package in installed_packages(prefix) for path in package.files]
    _write(prefix, *_stamped(prefix, own, listed), complete=True)


def record_output_of_scripts(prefix: Path, began_ns: int, ended_ns: int) -> None:
    """No record lists what post-link scripts write, so those files are known by their time."""
    found = [
        inner
        for inner, status in files.walk(prefix)
        if began_ns - _CLOCK_TICK_NS <= status.st_ctime_ns <= ended_ns and among_packages(inner)
    ]
    _write(prefix, *_stamped(prefix, [], [*read_contents(prefix).stamps, *found]), complete=False)


@contextlib.contextmanager
def noting_what_checks_write(prefix: Path) -> Iterator[None]:
    """Add to the list what the packages themselves write during the checks in the block.

    The probe notes each such file as it is made, so that the notes serve after a kill too.
    """
    (prefix / NOTES).touch()
    yield
    if paths := _noted(prefix):
        known, (stamps, hashes) = read_contents(prefix), _stamped(prefix, paths, [])
        _write(prefix, {**known.stamps, **stamps}, {**known.hashes, **hashes}, complete=True)
    (prefix / NOTES).unlink(missing_ok=True)


def read_contents(prefix: Path) -> Contents:
    """Empty if it is missing or damaged."""
    path = _path(prefix)
    with contextlib.suppress(OSError, InputError, KeyError, TypeError, ValueError):
        data = limits.read_versioned(path, limits.CONTENTS, VERSION, advice="")
        if data["version"] == 1:
            paths = [inner for inner in data["files"] if isinstance(inner, str)]
            paths += ["etc/envkit/relay.sh"]  # It left out envkit's own folder.
            data = {"files": dict.fromkeys(paths), "hashes": {}, "complete": True}
        tables = dict(data["files"]) | _stamped(prefix, _noted(prefix), [])[0], dict(data["hashes"])
        return Contents(*tables, data["complete"] is True, path.stat().st_mtime_ns)
    return Contents()


def _noted(prefix: Path) -> list[str]:
    paths = []
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        for line in (prefix / NOTES).read_bytes().splitlines():
            paths.append(json.loads(line)["path"])
    return [path for path in paths if among_packages(path)]


def _stamped(
    prefix: Path, own: list[str], listed: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The stamps of all of these files, and the hashes of those that are only in `own`."""
    stamps, hashes, root = {}, {}, f"{files.long_form(prefix)}{os.sep}"
    unlisted = set(own).difference(listed)
    for inner in sorted({*own, *listed}):
        with contextlib.suppress(OSError, ValueError):
            path = root + inner.replace("/", os.sep)
            found = os.lstat(path)
            if not stat.S_ISDIR(found.st_mode):
                stamps[inner] = stamp(prefix, inner, found)
            if inner in unlisted and stat.S_ISREG(found.st_mode) and found.st_size < SMALL:
                hashes[inner] = files.sha256_of(Path(path))
    return stamps, hashes


def _write(
    prefix: Path, stamps: Mapping[str, str | None], hashes: Mapping[str, str], *, complete: bool
) -> None:
    data = {"version": VERSION, "complete": complete, "files": stamps, "hashes": hashes}
    files.write_file(_path(prefix), json.dumps(data) + "\n")


def _path(prefix: Path) -> Path:
    return Layout(prefix).own_files / "contents.json"
