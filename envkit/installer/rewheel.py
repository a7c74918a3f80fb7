"""Make a wheel again from a package's installed files, where the first one cannot be had.

An installer then writes its programs for the new prefix, as it would from the first.
"""

from __future__ import annotations

import base64
import hashlib
import os
import posixpath
import re
import zipfile
from email import message_from_string
from importlib import metadata
from pathlib import Path

from envkit.environment.additions import CACHED
from envkit.environment.contents import read_pip_record
from envkit.environment.installed import Distribution
from envkit.errors import WorkError
from envkit.installer.unpacked import record_rows
from envkit.net.uv import run_uv
from envkit.system import files
from envkit.system.layout import Layout

PYTHON_LINE = re.compile(
    rb"\A#!/bin/sh\n'''exec' [^\n]*python[^\n]*\n' '''\r?\n|\A#![^\n]*[/\\]python[\w.]*\"?\r?\n"
)
"""How an installer starts a script: directly, or through sh where the path is long or awkward."""
_PLAIN = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_OF_THE_INSTALL = ("RECORD", "INSTALLER", "REQUESTED", "uv_cache.json")


def can_be_rebuilt(package: Distribution) -> bool:
    """What `setup.py install` wrote has neither file."""
    return all((package.folder / name).is_file() for name in ("RECORD", "METADATA"))


def rebuilt_wheel(package: Distribution, layout: Layout, folder: Path, *, origin: bool) -> Path:
    """With `origin`, the wheel keeps the record of the place that the package came from."""
    info, stem = package.folder.name, package.folder.name.removesuffix(".dist-info")
    record = (package.folder / "RECORD").relative_to(layout.prefix).as_posix()
    site = posixpath.dirname(posixpath.dirname(record))
    scripts = "Scripts" if layout.windows else "bin"
    points = metadata.Distribution.at(package.folder).entry_points
    dropped = {f"{site}/{info}/{name}" for name in _OF_THE_INSTALL}
    dropped |= set() if origin else {f"{site}/{info}/direct_url.json"}
    for point in (p for p in points if p.group in ("console_scripts", "gui_scripts")):
        dropped |= {f"{scripts}/{point.name}", f"{scripts}/{point.name}.exe"}
    name = re.sub(r"[^\w.]", "_", package.name), re.sub(r"[^\w.+!]", "_", package.version)
    path, rows = folder / f"{'-'.join(name)}-{_tags(package)}.whl", []
    with zipfile.ZipFile(path, "w") as wheel:
        for inner in read_pip_record(layout.prefix / record, record)[1]:
            file = files.long_form(layout.prefix / inner)
            outside = inner.startswith("../") or os.path.isabs(inner)
            if inner in dropped or outside or CACHED.fullmatch(inner) or not file.is_file():
                continue
            data, member = file.read_bytes(), inner.removeprefix(f"{site}/")
            if posixpath.dirname(inner) == scripts:
                data, member = (
                    PYTHON_LINE.sub(b"#!python\n", data),
                    f"{stem}.data/scripts/{file.name}",
                )
            elif member == inner:
                member = f"{stem}.data/data/{inner}"
            entry = zipfile.ZipInfo(member)
            entry.external_attr = file.stat().st_mode << 16
            wheel.writestr(entry, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.append((member, f"sha256={digest}", str(len(data))))
        if f"{info}/WHEEL" not in wheel.namelist():  # Poetry writes none for its own project.
            wheel.writestr(zipfile.ZipInfo(f"{info}/WHEEL"), _PLAIN)
            rows.append((f"{info}/WHEEL", "", ""))
        rows.append((f"{info}/RECORD", "", ""))
        wheel.writestr(zipfile.ZipInfo(f"{info}/RECORD"), record_rows(rows))
    return path


def copy_wheel(package: Distribution, source: Layout, target: Layout) -> None:
    """It replaces any other version of the package, as it did in `source`."""
    with files.scratch_folder() as folder:
        rebuilt_wheel(package, source, folder, origin=True)
        finished = run_uv(
            *["pip", "install", "--quiet", "--no-deps", "--no-index", "--no-cache", "--reinstall"],
            *["--find-links", ".", "--python", str(target.python)],
            f"{package.name}=={package.version}",
            cwd=folder,
            env={"PYTHONNOUSERSITE": "1"},
        )
    if finished.code != 0:
        raise WorkError(
            f"cannot copy {package.name} {package.version}",
            fault="install_failed",
            cause=finished.errors[-2000:] or f"uv {finished.ending}",
            next=f"install {package.name} again in the environment that has it, or take it out",
        )


def _tags(package: Distribution) -> str:
    path = package.folder / "WHEEL"
    text = files.read_text(path) if path.is_file() else _PLAIN
    listed = message_from_string(text).get_all("Tag") or ()
    tags = [tag.strip().split("-") for tag in listed if re.fullmatch(r"([\w.]+-){2}[\w.]+\s*", tag)]
    parts = zip(*tags or [["py3", "none", "any"]], strict=True)
    return "-".join(".".join(dict.fromkeys(part)) for part in parts)
