"""Where downloads are kept, and how each is known to be whole.

An entry is a folder named by the file's hash. Environments share its files through hard links, so
an edit in any of them reaches the cache. Each entry is therefore sealed with the sizes and times
of its files, and hashed again only when those have changed. For a wheel, that is the work of
`unpacked.py`, and the seal here is that of the archive, where one is kept.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from envkit.errors import WorkError
from envkit.solve.lock import CondaFile, Lock, PypiFile
from envkit.system import files, folders, locking

File = CondaFile | PypiFile
_READ_BY_THE_LINKER = ("index.json", "paths.json", "link.json", "files", "has_prefix")
USERS = "users"


def entry(file: File) -> Path:
    kind = "packages" if isinstance(file, CondaFile) else "wheels"
    return folders.cache_dir() / kind / file.sha256[:16]


def cached_path(file: File) -> Path:
    """A PyPI file itself; a conda package unpacked, since its archive is of no further use."""
    if isinstance(file, CondaFile):
        return entry(file) / f"{file.name}-{file.version}-{file.build}"
    return entry(file) / Path(file.filename).name


def unpacked_path(file: PypiFile, lock: Lock | None = None) -> Path:
    """Of a wheel's files. A source archive has those of its wheel for the Python of `lock`."""
    built = lock and not is_wheel(file) and f"built-{lock.platform}-{lock.series}"
    return entry(file) / (built or "unpacked")


def is_wheel(file: File) -> bool:
    return file.filename.endswith(".whl")


def part_path(file: File) -> Path:
    """The file while it arrives. rattler tells an archive's kind by its ending."""
    endings = (end for end in (".tar.bz2", ".conda") if file.filename.endswith(end))
    return entry(file) / f"part{next(endings, '')}"


def probably_cached(file: File) -> bool:
    if isinstance(file, PypiFile) and os.path.lexists(unpacked_path(file) / "manifest"):
        return True
    return os.path.lexists(entry(file) / "seal") and os.path.lexists(cached_path(file))


def is_whole(file: File) -> bool:
    try:
        sealed = (entry(file) / "seal").read_text(errors="replace").split()
    except OSError:
        sealed = []
    try:
        if not isinstance(file, CondaFile):
            now = _seal(file)
            whole = sealed == now or files.sha256_of(cached_path(file)) == file.sha256
        else:
            now = _seal(file) if sealed else ["nothing"]
            whole = sealed == now or (sealed[:2] == now[:2] and _hashes_match(cached_path(file)))
    except (OSError, ValueError, KeyError):
        return False
    if whole and sealed != now:
        with contextlib.suppress(OSError):
            files.write_file(entry(file) / "seal", " ".join(now))
    return whole


def seal(file: File) -> None:
    if isinstance(file, CondaFile):
        # rattler's own mark of a finished folder: a revision, then the archive's hash.
        files.write_file(_rattlers_mark(file), (1).to_bytes(8, "big") + bytes.fromhex(file.sha256))
    files.write_file(entry(file) / "seal", " ".join(_seal(file)))


def drop(file: File) -> None:
    """What `cached_path` names, with its seal."""
    files.remove_tree(entry(file) / "seal")
    files.remove_tree(cached_path(file))


def _rattlers_mark(file: CondaFile) -> Path:
    return Path(f"{cached_path(file)}.lock")


def _seal(file: File) -> list[str]:
    """The hash; what must never change; and the times, which a copy of the cache changes."""
    path = cached_path(file)
    if not isinstance(file, CondaFile):
        found = path.stat()
        return [file.sha256, str(found.st_size), str(found.st_mtime_ns)]
    shape, times = hashlib.sha256(_rattlers_mark(file).read_bytes()), hashlib.sha256()
    for name in _READ_BY_THE_LINKER:
        with contextlib.suppress(FileNotFoundError):
            shape.update((path / "info" / name).read_bytes())
    for inner, found in sorted(files.walk(path)):
        runs = found.st_mode & stat.S_IXUSR
        shape.update(f"{inner} {found.st_size} {runs}\n".encode(errors="backslashreplace"))
        times.update(b"%d " % found.st_mtime_ns)
    return [file.sha256, shape.hexdigest(), times.hexdigest()]


def _hashes_match(folder: Path) -> bool:
    listed = json.loads((folder / "info" / "paths.json").read_bytes())["paths"]
    return all(
        files.sha256_of(folder / item["_path"]) == item["sha256"]
        for item in listed
        if item["path_type"] == "hardlink"
    )


@contextlib.contextmanager
def using_cache() -> Iterator[None]:
    """Each user holds a lock of its own, since Windows and NFS have no dependable shared ones."""
    folder = folders.cache_dir() / USERS
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with locking.held(folder / "gate", -1):
            stack.enter_context(locking.held(folder / f"user-{os.urandom(8).hex()}", -1))
        yield


@contextlib.contextmanager
def alone_in_cache() -> Iterator[None]:
    folder = folders.cache_dir() / USERS
    folder.mkdir(parents=True, exist_ok=True)
    with locking.held(folder / "gate", -1):
        try:
            for user in folder.glob("user-*"):
                with locking.held(user, 0):  # One that was killed has left its file.
                    pass
        except TimeoutError:
            advice = "wait for it to finish, then run the command again"
            raise WorkError(
                "another envkit is using the cache", fault="busy", next=advice
            ) from None
        yield
