"""The list of the files that an install wrote, each with its size and time.

It is made from what the installers recorded, never from what lies in the folder: the user may
save a file there at any moment.
"""

from __future__ import annotations

import base64
import contextlib
import csv
import json
import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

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
RECORD = re.compile(
    r"conda-meta/[^/]+\.json|(lib/python[^/]+|[Ll]ib)/site-packages/[^/]+\.dist-info/RECORD"
)
_PLACES = ("conda-meta/*.json", "lib/python*/site-packages/*/RECORD", "Lib/site-packages/*/RECORD")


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
    return file_stamp(found.st_size, found.st_mtime_ns)


def file_stamp(size: int, mtime_ns: int) -> str:
    return f"{size} {mtime_ns}"


def record_contents(prefix: Path, written: Iterable[Path], stamped: Mapping[str, str]) -> None:
    """Finish the list. `written` holds the files that envkit itself wrote.

    `stamped` holds all files of some of the packages, whose records are then not read.
    """
    own = [*read_contents(prefix).stamps, *(p.relative_to(prefix).as_posix() for p in written)]
    own += ["conda-meta/pinned", "CACHEDIR.TAG"]
    others = installed_packages(prefix, wanted=lambda at: at not in stamped, hashes=False)
    stamps, hashes = _stamped(prefix, own, [path for package in others for path in package.files])
    _write(prefix, {**stamped, **stamps}, hashes, complete=True)


def stamps_of(prefix: Path, paths: Iterable[str]) -> dict[str, str]:
    return _stamped(prefix, [], [*paths])[0]


def add_to_contents(prefix: Path, written: Iterable[str]) -> None:
    """After a change in place. The list keeps its time, by which files with no stamp are judged."""
    if (known := read_contents(prefix)).complete:
        stamps = stamps_of(prefix, written)
        _write(prefix, {**known.stamps, **stamps}, known.hashes, complete=True)
        os.utime(_path(prefix), ns=(known.written_ns, known.written_ns))


def record_output_of_scripts(prefix: Path, began_ns: int, ended_ns: int) -> None:
    """No record lists what post-link scripts write, so those files are known by their time."""
    root, began_ns, found = files.long_form(prefix), began_ns - _CLOCK_TICK_NS, []
    for parent, folders, names in os.walk(root):
        with contextlib.suppress(OSError):
            if os.stat(parent).st_mtime_ns < began_ns:  # Nothing in it is new.
                continue
        for path in (os.path.join(parent, name) for name in (*names, *folders)):
            with contextlib.suppress(OSError):
                if began_ns <= os.lstat(path).st_ctime_ns <= ended_ns:
                    found.append(Path(path).relative_to(root).as_posix())
    found = [*filter(among_packages, found)]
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
    for inner in dict.fromkeys([*listed, *own]):
        try:
            path = root + inner.replace("/", os.sep)
            found = os.lstat(path)
            if not stat.S_ISDIR(found.st_mode):
                stamps[inner] = stamp(prefix, inner, found)
            if inner in unlisted and stat.S_ISREG(found.st_mode) and found.st_size < SMALL:
                hashes[inner] = files.sha256_of(Path(path))
        except (OSError, ValueError):
            continue
    return stamps, hashes


def _write(
    prefix: Path, stamps: Mapping[str, str | None], hashes: Mapping[str, str], *, complete: bool
) -> None:
    data = {"version": VERSION, "complete": complete, "files": stamps, "hashes": hashes}
    files.write_file(_path(prefix), json.dumps(data) + "\n")


def _path(prefix: Path) -> Path:
    return Layout(prefix).own_files / "contents.json"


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
    *,
    hashes: bool = True,
) -> Iterator[Package]:
    """conda's come first. `moved` gives the usual paths of records that now lie elsewhere.

    `wanted` is asked about each record before it is read. Without `hashes`, conda's records are
    read for their paths alone, which is much quicker.
    """

    @cache
    def real(folder: str) -> str:
        """A record may name a file through a link to its folder, as lib64 is to lib."""
        parent, name = posixpath.split(folder)
        path = posixpath.join(real(parent), name) if parent else name
        with contextlib.suppress(OSError, ValueError):
            target = os.readlink(f"{prefix}/{path}")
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
                conda = _conda if hashes else _conda_paths
                read = conda if usual.endswith(".json") else read_pip_record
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


class _CondaPaths(msgspec.Struct):
    files: list[str]


def conda_files(record: bytes) -> list[str]:
    return [path.replace("\\", "/") for path in msgspec.json.decode(record, type=_CondaPaths).files]


def _conda_paths(record: Path, _: str) -> tuple[str, dict[str, Listed]]:
    return record.stem, dict.fromkeys(conda_files(record.read_bytes()), Listed(None, None))


def _conda_entry(entry: dict[str, Any]) -> Listed:
    """The installer may have written the prefix into a file, without noting the new hash."""
    plain = None if entry.get("prefix_placeholder") else entry.get("sha256")
    return Listed(entry.get("sha256_in_prefix") or plain, entry.get("size_in_bytes"))


def read_pip_record(record: Path, usual: str) -> tuple[str, dict[str, Listed]]:
    """The package's title and its files, by paths that start from the same folder as `usual`."""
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
