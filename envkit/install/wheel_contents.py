"""What a wheel should install, and whether it did.

uv links files from its own cache without looking at them, and an edit in one environment reaches
that cache through a hard link.
"""

from __future__ import annotations

import base64
import contextlib
import csv
import json
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit.errors import InputError
from envkit.install import cache
from envkit.solve.lock import PypiFile
from envkit.system import files

Members = Mapping[str, tuple[int, int]]
"""The size and CRC of each file."""


def members_of(wheel: PypiFile) -> Members:
    """Kept beside the wheel, since Python reads a large zip's directory slowly."""
    kept = cache.entry(wheel) / "members"
    with contextlib.suppress(OSError, ValueError, zlib.error):  # zlib carries a checksum.
        return dict(json.loads(zlib.decompress(kept.read_bytes())))
    try:
        with zipfile.ZipFile(cache.cached_path(wheel)) as zipped:
            listed = {i.filename: (i.file_size, i.CRC) for i in zipped.infolist() if not i.is_dir()}
    except zipfile.BadZipFile as error:
        advice = "lock another version of it, or tell its maintainers"
        raise InputError(
            f"{wheel.filename} is not a wheel", fault="file_damaged", cause=str(error), next=advice
        ) from None
    files.write_file(kept, zlib.compress(json.dumps(listed).encode(), 1))
    return listed


def damaged_wheels(wheels: Mapping[PypiFile, Members], site: Path) -> list[PypiFile]:
    """A file is read only if it was written since its wheel was last found whole."""
    claims = Counter(name for members in wheels.values() for name in members)
    folder = f"\\\\?\\{site}\\" if os.name == "nt" and site.drive[1:] == ":" else f"{site}{os.sep}"
    return [
        wheel
        for wheel, members in wheels.items()
        if not _whole(wheel, {n: m for n, m in members.items() if claims[n] == 1}, folder)
    ]


def take_out(members: Members, site: Path) -> None:
    """uv cannot be asked to, since the wheel's record may be what is damaged."""
    for name in members:
        if files.is_inside(site / name, site):
            if name.endswith(".dist-info/METADATA") and name.count("/") == 1:
                files.remove_tree((site / name).parent)
            with contextlib.suppress(OSError):
                (site / name).unlink()


def record_of(file: PypiFile, site: Path) -> Path | None:
    for folder in site.glob("*.dist-info"):
        if canonicalize_name(folder.stem.rpartition("-")[0]) == file.name:
            return folder / "RECORD"
    return None


def matches_record(record: Path | None) -> bool:
    """For a package built from source, which has no wheel here to compare with."""
    if record is None:
        return False
    try:
        rows = list(csv.reader(files.read_text(record).splitlines()))
        return bool(rows) and all(
            _record_hash(record.parent.parent / name) == digest
            for name, digest, _ in rows
            if digest.startswith("sha256=")
        )
    except (OSError, ValueError, csv.Error):
        return False


def _record_hash(path: Path) -> str:
    digest = base64.urlsafe_b64encode(bytes.fromhex(files.sha256_of(path)))
    return f"sha256={digest.decode().rstrip('=')}"


def _whole(wheel: PypiFile, members: Members, folder: str) -> bool:
    mark = cache.entry(wheel) / "whole"
    try:
        trusted = int(mark.read_bytes())
    except FileNotFoundError:
        trusted = None  # uv has only now unpacked it, and checked each CRC as it did.
    except (OSError, ValueError):
        trusted = 0
    newest = 0
    try:
        for name, (size, crc) in members.items():
            # uv moves what is under .data, and adds to the record.
            if name.partition("/")[0].endswith(".data") or name.endswith(".dist-info/RECORD"):
                continue
            path = folder + name.replace("/", os.sep)
            found = os.stat(path)
            newest = max(newest, found.st_mtime_ns)
            changed = trusted is not None and found.st_mtime_ns > trusted
            if found.st_size != size or (changed and _crc(path) != crc):
                return False
    except OSError:
        return False
    if newest != trusted:
        files.write_file(mark, str(newest))
    return True


def _crc(path: str) -> int:
    crc = 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
