"""Empty the folder of an environment, and lose none of the user's files."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import posixpath
import re
import stat
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from envkit.environment.additions import CACHED, Origins
from envkit.environment.contents import RECORD, among_packages, stamp
from envkit.environment.record import record_if_readable
from envkit.errors import InputError
from envkit.system import files
from envkit.system.layout import Layout

# These tell whose the other files are, so they go last, in case a kill comes first.
_LISTS = re.compile(rf"{RECORD.pattern}|etc/envkit/[\w-]+\.jsonl?|\.envkit-fixes/\d+/journal\.json")
# envkit's own, and what rattler and uv write beside the packages' files. rattler makes a symtest
# link for a moment, to learn whether the disk allows links.
_ALWAYS = re.compile(
    r"etc/conda/(de)?activate\.d/envkit\.\w+|etc/envkit/relay\.sh|cuda/(nvvm|bin|lib)/.*"
    r"|conda-meta/.*|CACHEDIR\.TAG|\.messages\.txt|(.*/)?\.tmp\w{6}(/.*)?"
    r"|symtest_[0-9a-f-]{36}"
    r"|.*/site-packages/(_envkit_startup\.py|00-envkit\.pth|[^/]+\.(dist-info|data)/.*)"
)


def carry(source: Path, target: Path, *, all_of_them: bool) -> list[str]:
    """Move the files that the user added to the same places in another environment.

    Unless `all_of_them`, those that lie among the packages stay. So does a file whose place is
    taken, or whose package is not in the target. Returns the paths that were moved.
    """
    origins, added = origins_of(source), []
    all_of_them = all_of_them and origins.contents.complete
    installed = {""}  # The folders that hold more than the user's own files.
    for inner, found in files.walk(source, with_folders=True):
        if inner.endswith("/") or CACHED.fullmatch(inner):
            continue
        if origins.can_be_put_back(inner, found) or origins.was_installed(inner):
            while (inner := posixpath.dirname(inner)) not in installed:
                installed.add(inner)
        elif all_of_them or not among_packages(inner):
            added.append(inner)
    source, target = files.long_form(source), files.long_form(target)
    for inner in added:
        with contextlib.suppress(OSError):
            _move(inner, source, target, installed)
    return [inner for inner in sorted(added) if not os.path.lexists(source / inner)]


def _move(inner: str, source: Path, target: Path, installed: set[str]) -> None:
    """A folder of the user's moves whole, with its permissions and the programs that work in it."""
    parts = inner.split("/")
    for way in ("/".join(parts[: depth + 1]) for depth in range(len(parts))):
        if os.path.lexists(target / way):
            if not files.is_real_folder((target / way).lstat()):
                return
        elif way not in installed:
            (source / way).rename(target / way)
            return
        elif among_packages(inner):  # Python would take the new folder for the package.
            return
        else:
            (target / way).mkdir()


def clear(folder: Path, agreed: Mapping[str, str]) -> tuple[list[str], OSError | None]:
    """Delete what can be put back, and the files in `agreed` that still have those stamps.

    Each file is judged as it is deleted. Returns the user's files that remain, and the first
    refusal by the system. The folder itself stays.
    """
    origins, root = origins_of(folder), f"{files.long_form(folder)}{os.sep}"
    lists, folders, refusals = [], [], []

    def delete(inner: str) -> None:
        path = root + inner.rstrip("/").replace("/", os.sep)
        try:
            files.remove_entry(path, folder=inner.endswith("/"))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST):
                refusals.append(error)

    for inner, found in files.walk(folder, with_folders=True):
        if inner.endswith("/"):
            folders.append(inner)
        elif origins.can_be_put_back(inner, found) or _is_agreed(origins, inner, found, agreed):
            if _LISTS.fullmatch(origins.usual_path(inner)):
                lists.append(inner)
            else:
                delete(inner)
    remaining = [origins.usual_path(inner) for inner, _ in origins.users_files()]
    if any(inner.endswith("/") for inner in remaining):  # It cannot be looked into.
        refusals.append(PermissionError(errno.EACCES, os.strerror(errno.EACCES)))
    if remaining or not refusals or is_for_good(refusals[0]):  # Otherwise it is tried again later.
        for inner in sorted(lists, key=lambda path: path.endswith("environment.json")):
            delete(inner)
    for inner in reversed(folders):
        delete(inner)
    return sorted(remaining), next(iter(refusals), None)


def is_for_good(refusal: OSError) -> bool:
    """Windows and NFS refuse a file only for as long as some program has it open."""
    return os.name == "posix" and isinstance(refusal, PermissionError)


def _is_agreed(
    origins: Origins, inner: str, found: os.stat_result, agreed: Mapping[str, str]
) -> bool:
    return inner in agreed and agreed[inner] == stamp(origins.prefix, inner, found)


def origins_of(prefix: Path) -> Origins:
    origins = Origins(prefix)
    if origins.contents.complete:
        return origins
    record = record_if_readable(prefix)
    return origins if record and record.state != "incomplete" else _HalfInstalled(prefix)


class _HalfInstalled(Origins):
    """The lock is written first, and the cache has the list of each locked package's files."""

    def can_be_put_back(self, inner: str, found: os.stat_result) -> bool:
        in_site = inner.rpartition("site-packages/")[2]
        return (
            bool(_ALWAYS.fullmatch(inner))
            or (stat.S_ISLNK(found.st_mode) and among_packages(inner))
            or (f"site-packages/{in_site}" if in_site != inner else inner) in self._expected
            or super().can_be_put_back(inner, found)
        )

    @cached_property
    def _expected(self) -> set[str]:
        import zipfile

        from envkit.installer import cache  # Every command imports this file, and few come here.
        from envkit.installer.unpacked import read_manifest
        from envkit.solve.lock import CondaFile, read_lock

        paths: list[str] = []
        unreadable = contextlib.suppress(OSError, InputError, ValueError, KeyError, TypeError)
        with unreadable:
            lock = read_lock(Layout(self.prefix).own_files / "lock.json")
            for file in lock.downloads:
                with unreadable:
                    if isinstance(file, CondaFile):
                        listed = (cache.cached_path(file) / "info/paths.json").read_bytes()
                        paths += [entry["_path"] for entry in json.loads(listed)["paths"]]
                    elif manifest := read_manifest(cache.unpacked_path(file, lock)):
                        paths += [f"site-packages/{member.name}" for member in manifest.site]
                        paths += [member.name for member in manifest.data]
                    elif zipfile.is_zipfile(archive := cache.cached_path(file)):
                        with zipfile.ZipFile(archive) as wheel:  # Release 0.1 kept no manifest.
                            paths += [f"site-packages/{name}" for name in wheel.namelist()]
        return {re.sub(r".*/(?=site-packages/)", "", path) for path in paths}
