"""Read text as people save it, and write and delete files safely."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import tomli  # It reads TOML 1.1, as uv and pixi do. Python's own tomllib does so only from 3.15.

from envkit.errors import InputError, bad_usage
from envkit.progress import tell

_JUNCTION = 0xA0000003
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
TomlError = tomli.TOMLDecodeError
parse_toml = tomli.loads


def read_text(path: Path) -> str:
    """Read a file that envkit or an installer wrote. One that a person saved needs `decode`."""
    return path.read_text("utf-8-sig", "replace")


def decode(data: bytes | bytearray, path: Path | None = None) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, with or without a BOM, and normalise line ends.

    If `path` names the file, the user is told when its letters may have been misread.
    """
    import chardet  # Slow to load.

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    encoding = found["encoding"] or "utf-8"  # Data that is not text is the parser's to refuse.
    text = data.decode(encoding, "replace")
    if path and not data.isascii():
        if encoding == "Windows-1252":
            _note_encoding(os.path.abspath(path), encoding)
        elif "\ufffd" in text and text != data.decode(encoding, "ignore"):
            _note_encoding(os.path.abspath(path), f"{encoding.upper()} with unreadable bytes")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@cache  # Once for each file, however often it is read.
def _note_encoding(path: str, reading: str) -> None:
    tell(
        f"note: {path} is not valid Unicode, so it was read as {reading}. "
        "Letters outside ASCII may be wrong: save the file as UTF-8."
    )


def parse_versioned(
    text: str, path: Path, newest: int, *, advice: str, whole: bool = True
) -> dict[str, Any]:
    """Unless the JSON must be the whole text, whatever follows it is passed over."""
    with checking(path, advice):
        data = json.loads(text) if whole else json.JSONDecoder().raw_decode(text)[0]
        too_new = data["version"] > newest
    if too_new:
        raise InputError(
            f"{path} was written by a newer envkit",
            fault="format_too_new",
            found=f"format version {data['version']}",
            next="upgrade envkit",
        )
    return dict(data)


def frozen(value: Any) -> Any:
    """Parsed JSON or TOML with tuples for lists, as frozen records hold it."""
    if isinstance(value, dict):
        return {key: frozen(item) for key, item in value.items()}
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def damaged(path: Path, cause: str, advice: str) -> InputError:
    return InputError(f"{path} is damaged", fault="file_damaged", cause=cause, next=advice)


@contextlib.contextmanager
def checking(path: Path, advice: str) -> Iterator[None]:
    """While a stored file's values are read, one that is wrong or missing means it is damaged."""
    try:
        yield
    except KeyError as error:
        raise damaged(path, f"{error} is missing", advice) from None
    except (TypeError, AttributeError):
        raise damaged(path, "a value has the wrong type", advice) from None
    except (ValueError, IndexError, StopIteration, RecursionError) as error:
        raise damaged(path, str(error), advice) from None


def write_file(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    """Replace a file in one step, so that neither a kill nor a hard link sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    temporary = path.with_name(f".{path.name[:48]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):  # A failed write names no file, and the rest the wrong one.
            error.filename = str(path)
        raise


def takes_files(folder: str | Path) -> bool:
    """Only a try tells on Windows. `tempfile` would go on trying there for ever."""
    trial = os.path.join(folder, f".envkit-{os.urandom(4).hex()}")
    try:
        open(trial, "x").close()
        os.unlink(trial)
    except OSError:
        return False
    return True


def require_writable(path: str) -> None:
    """Refuse a file that cannot be written before the work, not after it."""
    if os.path.exists(path) and not os.path.isdir(path) and not os.path.isfile(path):
        return
    folder = next(
        parent for parent in Path(path).absolute().parents or [Path(path)] if parent.exists()
    )
    if os.path.isdir(path) or not takes_files(folder):
        cause = "it is a folder" if os.path.isdir(path) else f"{folder} is not a writable folder"
        raise bad_usage(f"cannot write {path}", "name another file", cause=cause)


def write_output(path: Path, content: str | bytes) -> None:
    """Write where the user said: through a link, and into a pipe or a device, not over it."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path.exists() and not path.is_file():
        path.write_bytes(data)
    else:
        write_file(path.resolve(), data)


def unused_path(stem: str | Path, ending: str) -> Path:
    names = (f"{stem}{f'-{n}' if n > 1 else ''}.{ending}" for n in itertools.count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def long_form(path: Path) -> Path:
    """On Windows, the form of a path that has no limit of 260 characters."""
    if sys.platform == "win32" and not str(path).startswith("\\\\"):
        return Path(f"\\\\?\\{path.absolute()}")
    return path


def remove_entry(path: str | Path, *, folder: bool) -> None:
    """Delete one file, link or empty folder, even if it or its folder is read-only."""
    remove = os.rmdir if folder else os.unlink
    try:
        remove(path)
    except PermissionError:
        with contextlib.suppress(OSError):
            guard = Path(path) if sys.platform == "win32" else Path(path).parent
            guard.chmod(guard.stat().st_mode | stat.S_IRWXU)
        remove(path)


def remove_tree(folder: Path) -> None:
    """Delete a folder, read-only files included. Links are deleted, never followed."""
    folder = long_form(folder)
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    os.chmod(folder, stat.S_IRWXU)
    for parent, folders, names in os.walk(folder):
        # Windows refuses to delete a read-only file; POSIX, anything in a read-only folder.
        for name in folders + (names if sys.platform == "win32" else []):
            path = os.path.join(parent, name)
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder)


@contextlib.contextmanager
def scratch_folder(*, wait: bool = True) -> Iterator[Path]:
    """Without `wait`, it is deleted while the program goes on. Some disks are slow at that."""
    import tempfile
    import threading

    folder = Path(tempfile.mkdtemp(prefix="envkit-"))
    try:
        yield folder
    except BaseException:
        wait = True
        raise
    finally:
        if wait:
            remove_tree(folder)
        else:
            threading.Thread(target=remove_tree, args=[folder]).start()


def walk(folder: Path, *, with_folders: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and link under a folder, by its inner path.

    `with_folders` adds each folder, with a slash at its end, ahead of what is in it. One that
    cannot be read is then no error.
    """
    waiting = [(str(long_form(folder)), "")]
    tolerated = (PermissionError, FileNotFoundError) if with_folders else ()
    while waiting:
        place, inner = waiting.pop()
        with contextlib.suppress(*tolerated), _listing(place) as entries:
            for item in entries:
                try:
                    found = item.stat(follow_symlinks=False)
                except FileNotFoundError:  # A running program has deleted it.
                    continue
                if not is_real_folder(found):
                    yield inner + item.name, found
                    continue
                waiting.append((place + os.sep + item.name, f"{inner}{item.name}/"))
                if with_folders:
                    yield f"{inner}{item.name}/", found


def is_real_folder(found: os.stat_result) -> bool:
    """Neither a link nor one of Windows' junctions."""
    return stat.S_ISDIR(found.st_mode) and getattr(found, "st_reparse_tag", 0) != _JUNCTION


@contextlib.contextmanager
def _listing(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor where it can, which spares each `stat` the way from the root."""
    descriptor = os.open(folder, os.O_RDONLY) if os.name == "posix" else None
    try:
        with os.scandir(folder if descriptor is None else descriptor) as entries:
            yield entries
    finally:
        if descriptor is not None:
            os.close(descriptor)


def is_inside(path: str | Path, folder: str | Path) -> bool:
    real = Path(os.path.realpath(path))
    return Path(os.path.realpath(folder)) in (real, *real.parents)


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()
