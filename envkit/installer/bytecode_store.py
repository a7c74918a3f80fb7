"""The cache's bytecode, which serves every environment that has the same Python and source file.

It is a folder of zip files that never change. Each is named PYTHON-HASH.zip, by the build of Python
and its own SHA-256. A member is named HASH/PATH, by the SHA-256 of its source file and the path of
the bytecode below Python's library. It is a zlib stream, since zipfile's own compression is slow.

An environment gets copies, not links, so nothing that happens to the cache can reach it afterwards.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import struct
import threading
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from isal import isal_zlib

from envkit.system import files, folders

VERSION = 2
"""It is part of PYTHON in a file's name, so files in another format are passed over."""
_MEMBER = re.compile(r"([0-9a-f]{64})/((?:[\w-]+/)*__pycache__/[\w-]+\.[\w-]+\.pyc)")
_MAGIC, _FLAGS, _HEADER = 4, 8, 16
"""Where each part of a .pyc file's start ends (PEP 552)."""


class Store:
    """As one environment sees it. `library` is the folder of its standard library."""

    def __init__(self, prefix: Path, library: str, python: str, installed_ns: int) -> None:
        """`python` names the build. Bytecode from before `installed_ns` is not trusted."""
        self._prefix, self._library, self._installed_ns = os.fsencode(prefix), library, installed_ns
        self._folder = folders.cache_dir() / "bytecode"
        self._python = hashlib.sha256(f"{VERSION} {python}".encode()).hexdigest()[:16]
        self._turn = threading.Lock()
        self._new: zipfile.ZipFile | None = None
        self.shared: set[str] = set()
        """The source files whose bytecode is both in the environment and in the store."""

    def hand_out(self, stop: threading.Event) -> None:
        """Give the environment the bytecode of each source file that it has, byte for byte."""
        read = cache(_hash_and_stamp)
        for path in self._folder.glob(f"{self._python}-*.zip"):
            with contextlib.suppress(OSError):
                for archive, member, named in _members(path):
                    if stop.is_set():
                        return
                    target = os.path.join(self._library, named[2].replace("/", os.sep))
                    source = _source_of(target)
                    if source not in self.shared and read(source)[0] == named[1]:
                        _put(target, isal_zlib.decompress(archive.read(member)), read(source)[1])
                        self.shared.add(source)

    def not_shared(self) -> Iterator[str]:
        """The source files that Python has compiled since the install, and the store lacks."""
        for folder, _, names in os.walk(self._library):
            for name in names if folder.endswith("__pycache__") else ():
                source = _source_of(path := os.path.join(folder, name))
                if name.endswith(".pyc") and source not in self.shared:
                    with contextlib.suppress(OSError):
                        if os.stat(path).st_mtime_ns >= self._installed_ns:
                            yield source

    def add(self, path: str) -> None:
        """Take a file of bytecode, if it was made from its source as that is now."""
        source = _source_of(path)
        # One that names the prefix, as Python's own settings do, could serve no other environment.
        digest, stamp, changed_ns = _hash_and_stamp(source, without=self._prefix)
        with open(path, "rb") as file:
            data, written_ns = file.read(), os.fstat(file.fileno()).st_mtime_ns
        # The stamp holds only whole seconds, so it can miss an edit.
        if data[_MAGIC:_HEADER] != stamp or written_ns < max(changed_ns, self._installed_ns):
            return
        inner = path[len(self._library) + 1 :].replace(os.sep, "/")
        with self._turn:
            if source not in self.shared and _MEMBER.fullmatch(name := f"{digest}/{inner}"):
                self._new = self._new or self._begin()
                try:
                    self._new.writestr(name, isal_zlib.compress(data, 1))
                except BaseException:
                    self.drop_new()
                    raise
                self.shared.add(source)

    def keep_new(self) -> None:
        """Other environments can have what was added from here on."""
        if self._new:
            self._new.close()
            path = Path(str(self._new.filename))
            path.replace(self._folder / f"{self._python}-{files.sha256_of(path)}.zip")
            self._new = None

    def drop_new(self) -> None:
        archive, self._new = self._new, None
        if archive:
            with contextlib.suppress(OSError, ValueError):
                archive.close()
            Path(str(archive.filename)).unlink(missing_ok=True)

    def _begin(self) -> zipfile.ZipFile:
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f".{self._python}.{os.urandom(4).hex()}.tmp"
        return zipfile.ZipFile(path, "x")


def _members(path: Path) -> Iterator[tuple[zipfile.ZipFile, zipfile.ZipInfo, re.Match[str]]]:
    """A damaged file is deleted. What it held is then compiled and stored again."""
    if path.stem.endswith(f"-{files.sha256_of(path)}"):
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if named := _MEMBER.fullmatch(member.filename):
                    yield archive, member, named
    elif re.fullmatch(r"\w{16}-[0-9a-f]{64}", path.stem):
        path.unlink()


def _source_of(bytecode: str) -> str:
    cached, name = os.path.split(bytecode)
    return os.path.join(os.path.dirname(cached), f"{name.partition('.')[0]}.py")


def _hash_and_stamp(source: str, without: bytes = b"") -> tuple[str, bytes, int]:
    """The file's SHA-256, what Python expects of it in a .pyc, and when it was last written.

    They match nothing if the file cannot be read, or if it holds the text `without`.
    """
    with contextlib.suppress(OSError), open(source, "rb") as file:
        found, text = os.fstat(file.fileno()), file.read()
        unchanged = os.fstat(file.fileno()).st_mtime_ns == found.st_mtime_ns
        if unchanged and not (without and without in text):
            stamp = struct.pack("<3I", 0, int(found.st_mtime) & 0xFFFFFFFF, len(text))
            return hashlib.sha256(text).hexdigest(), stamp, found.st_mtime_ns
    return "", b"none", 0


def _put(path: str, data: bytes, stamp: bytes) -> None:
    """Python corrects the file names in bytecode as it loads it, so they may be another prefix's.

    What Python would not replace stays: bytecode that is up to date, or that goes by a hash.
    """
    start = data[:_MAGIC] + stamp
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        present = file.read(_HEADER)
        if present == start or any(present[_MAGIC:_FLAGS]):
            return
    files.write_file(Path(path), start + data[_HEADER:])
