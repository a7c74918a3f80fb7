"""A wheel in the cache: its files unpacked, and a manifest of them.

Nearly all of a wheel's files only need a link, and the manifest is enough to check, link and
record them. The few that an installer must read or rewrite (the metadata, the programs and the C
headers) are kept as a small wheel of their own, which uv installs.

    manifest    written last, so a folder without one was cut short
    site/       what goes into site-packages
    data/       what goes into the prefix itself
    NAME.whl    the small wheel
"""

from __future__ import annotations

import contextlib
import copy
import csv
import io
import os
import posixpath
import shutil
import stat
import threading
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from isal import igzip_lib, isal_zlib

from envkit.errors import InputError
from envkit.installer.escapes import refuse_escapes
from envkit.system import files
from envkit.system.below import below

VERSION = 1
_BLOCK = 1 << 18
_PLACES = {"purelib": "site", "platlib": "site", "data": "data"}
_NOT_A_WHEEL: tuple[type[Exception], ...] = (  # type: ignore[assignment]
    zipfile.BadZipFile,
    igzip_lib.IsalError,
    EOFError,
    ValueError,
    RuntimeError,  # A member is encrypted, or compressed in an unknown way.
    csv.Error,
)


class Member(msgspec.Struct, array_like=True, gc=False):
    name: str
    size: int
    mtime_ns: int
    runs: bool
    crc: int
    digest: str
    """As the wheel's RECORD has it."""


class Manifest(msgspec.Struct):
    version: int
    sha256: str
    """Of the download that the files came from."""
    info: str
    """The name of the .dist-info folder."""
    site: list[Member]
    data: list[Member]
    for_uv: Member

    def members(self) -> Iterator[tuple[str, Member]]:
        """Each with its path in the cache's folder."""
        for part, members in (("site/", self.site), ("data/", self.data), ("", [self.for_uv])):
            for member in members:
                yield part + member.name, member


class Unpacked(NamedTuple):
    folder: Path
    manifest: Manifest

    @property
    def for_uv(self) -> Path:
        return files.long_form(self.folder / self.manifest.for_uv.name)


def read_manifest(folder: Path) -> Manifest | None:
    with contextlib.suppress(OSError, ValueError, msgspec.MsgspecError):
        data = (folder / "manifest").read_bytes()
        if data[:4] == _checksum(data[4:]):
            manifest = msgspec.msgpack.decode(data[4:], type=Manifest)
            return manifest if manifest.version == VERSION else None
    return None


def whole(folder: Path, sha256: str, *, read_all: bool = False) -> Unpacked | None:
    """None unless every file is as it was unpacked. A file is read if its time has changed."""
    manifest, touched = read_manifest(folder), False
    if not manifest or manifest.sha256 != sha256:
        return None
    try:
        with below(folder) as root:
            for path, member in manifest.members():
                found = root.stat(path)
                if found.st_size != member.size or _runs(found) != member.runs:
                    return None
                if read_all or found.st_mtime_ns != member.mtime_ns:
                    if _crc_of(folder / path) != member.crc:
                        return None
                    member.mtime_ns, touched = found.st_mtime_ns, True
    except OSError:
        return None
    if touched:
        with contextlib.suppress(OSError):
            _write_manifest(folder, manifest)
    return Unpacked(folder, manifest)


def unpack_wheel(archive: Path, name: str, folder: Path, sha256: str) -> Unpacked:
    """`name` is the wheel's own file name."""
    (folder / "manifest").unlink(missing_ok=True)
    files.remove_tree(folder)
    try:
        with zipfile.ZipFile(archive) as zipped:
            refuse_escapes(name, zipped.namelist())
            manifest = _unpack(zipped, Path(name).name, files.long_form(folder), sha256)
        _write_manifest(folder, manifest)
    except BaseException as error:
        with contextlib.suppress(OSError):
            files.remove_tree(folder)
        if isinstance(error, _NOT_A_WHEEL):
            advice = "lock another version of it, or tell its maintainers"
            raise InputError(
                f"{name} is not a wheel", fault="file_damaged", cause=str(error), next=advice
            ) from None
        raise
    return Unpacked(folder, manifest)


def link_members(
    source: Path, members: list[Member], target: Path, stop: threading.Event | None = None
) -> None:
    """Make hard links, or else copies. A file that is there is replaced.

    Afterwards, each member has the size and the time of the file in `target`.
    """
    if not members:
        return
    target.mkdir(parents=True, exist_ok=True)
    made, can_link = {""}, os.environ.get("UV_LINK_MODE") != "copy"
    with below(source) as old, below(target) as new:

        def make(folder: str) -> None:
            if (parent := folder.rpartition("/")[0]) not in made:
                make(parent)
            new.make_folder(folder)
            made.add(folder)

        for member in members:
            if stop and stop.is_set():
                return
            if (folder := member.name.rpartition("/")[0]) not in made:
                make(folder)
            if not (can_link and new.link(member.name, old)):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(new.path(member.name))
                if not (can_link and new.link(member.name, old)):
                    shutil.copy2(old.path(member.name), new.path(member.name))
                    member.mtime_ns = new.stat(member.name).st_mtime_ns


def record_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _unpack(zipped: zipfile.ZipFile, name: str, folder: Path, sha256: str) -> Manifest:
    entries = {posixpath.normpath(e.filename): e for e in zipped.infolist() if not e.is_dir()}
    tops = {path.partition("/")[0] for path in entries if "/" in path}
    infos = [top for top in tops if top.endswith(".dist-info")]
    if len(infos) != 1 or (record := f"{infos[0]}/RECORD") not in entries:
        raise ValueError("it must have one .dist-info folder, with a RECORD in it")
    rows = csv.reader(zipped.read(entries.pop(record)).decode().splitlines())
    digests = {posixpath.normpath(row[0]): row[1] for row in rows if len(row) > 1}
    parts: dict[str, list[Member]] = {"site": [], "data": []}
    kept: list[tuple[object, ...]] = [(record, "", "")]
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / name, "w") as for_uv:
        for path, entry in entries.items():
            part, inner = _place_of(path, infos[0])
            if part:
                # Where the disk ignores case, two names may be one file.
                with contextlib.suppress(FileExistsError):
                    found = _extract(zipped, entry, os.path.join(folder, part, *inner.split("/")))
                    parts[part].append(_member(inner, found, entry.CRC, digests.get(path, "")))
                continue
            same = zipfile.ZipInfo(path)
            same.external_attr, same.file_size = entry.external_attr, entry.file_size
            with for_uv.open(same, "w") as target:
                target.writelines(_blocks(zipped, entry))
            kept.append((path, digests.get(path, ""), entry.file_size))
        for_uv.writestr(zipfile.ZipInfo(record), record_rows(kept))
    small = _member(name, (folder / name).stat(), _crc_of(folder / name), "")
    return Manifest(VERSION, sha256, infos[0], parts["site"], parts["data"], small)


def _place_of(path: str, info: str) -> tuple[str | None, str]:
    """The part of the cache entry, and the path in it. What uv installs has no part."""
    top, _, rest = path.partition("/")
    if top == f"{info.removesuffix('.dist-info')}.data":
        kind, _, inner = rest.partition("/")
        return _PLACES.get(kind) if inner else None, inner
    return None if top == info else "site", path


def _extract(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo, path: str) -> os.stat_result:
    mode = 0o777 if entry.external_attr >> 16 & 0o111 else 0o666
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, flags, mode)
    with open(descriptor, "wb", buffering=io.DEFAULT_BUFFER_SIZE) as target:
        target.writelines(_blocks(zipped, entry))
    return os.stat(path)


def _blocks(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """ISA-L inflates three times as fast as zlib, so zipfile is asked for the bytes as stored."""
    if entry.compress_type != zipfile.ZIP_DEFLATED:
        with zipped.open(entry) as source:
            yield from iter(lambda: source.read(_BLOCK), b"")
        return
    raw, inflater = copy.copy(entry), igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
    del raw.CRC
    left = entry.file_size
    with zipped.open(raw) as source:
        while left > 0 and not inflater.eof:
            data = source.read(_BLOCK) if inflater.needs_input else b""
            if inflater.needs_input and not data:
                break
            block = inflater.decompress(data, _BLOCK)
            left -= len(block)
            yield block
    if left or inflater.crc != entry.CRC:
        raise zipfile.BadZipFile(f"{entry.filename} has the wrong size or CRC")


def _member(name: str, found: os.stat_result, crc: int, digest: str) -> Member:
    return Member(name, found.st_size, found.st_mtime_ns, _runs(found), crc, digest)


def _runs(found: os.stat_result) -> bool:
    return bool(found.st_mode & stat.S_IXUSR)


def _crc_of(path: Path) -> int:
    crc = 0
    with files.long_form(path).open("rb") as file:
        while block := file.read(_BLOCK):
            crc = isal_zlib.crc32(block, crc)
    return crc


def _checksum(data: bytes) -> bytes:
    return isal_zlib.crc32(data).to_bytes(4, "big")


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    data = msgspec.msgpack.encode(manifest)
    files.write_file(folder / "manifest", _checksum(data) + data)
