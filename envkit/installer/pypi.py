"""Install unpacked wheels: envkit links their plain files, and uv does the rest."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envkit.environment.contents import conda_files, file_stamp, read_pip_record, stamps_of
from envkit.errors import NoStackError, WorkError
from envkit.installer.cache import cached_path
from envkit.installer.destination import check_path_length, depth_of
from envkit.installer.escapes import conda_paths
from envkit.installer.unpacked import Member, Unpacked, link_members, record_rows
from envkit.net.conda import DISK_FULL
from envkit.net.uv import run_uv
from envkit.solve.lock import CondaFile, PypiFile
from envkit.system import files, process
from envkit.system.layout import Layout

Wheels = Mapping[PypiFile, Unpacked]


def install_wheels(wheels: Wheels, layout: Layout, site: Path) -> dict[str, str]:
    """The plain files are linked while uv runs. Returns the stamps of all files of these wheels."""
    prefix, stop = layout.prefix, threading.Event()
    inner, stamps = site.relative_to(prefix).as_posix(), dict[str, str]()
    for _, manifest in wheels.values() if layout.windows else ():
        check_path_length(prefix, max((depth_of(m.name) for m in manifest.site), default=0))

    def link(wheel: Unpacked) -> list[Member]:
        """Returns the files that must wait until uv has ended."""
        now, later = list[Member](), list[Member]()
        for member in wheel.manifest.site:
            (later if _upsets_uv(member.name) else now).append(member)
        link_members(wheel.folder / "site", now, site, stop)
        stamps.update({f"{inner}/{m.name}": file_stamp(m.size, m.mtime_ns) for m in now})
        return later

    with ThreadPoolExecutor(1) as pool:
        try:
            linked = pool.map(link, wheels.values())
            _install({file: wheel.for_uv for file, wheel in wheels.items()}, layout)
            waiting = [*linked]
        finally:  # Copying to another disk is slow, and Ctrl-C must not wait for it.
            stop.set()
    unstamped = list[str]()
    for wheel, later in zip(wheels.values(), waiting, strict=True):
        record = f"{inner}/{wheel.manifest.info}/RECORD"
        unstamped += read_pip_record(prefix / record, record)[1]
        unstamped += [f"{inner}/{m.name}" for m in later] + [m.name for m in wheel.manifest.data]
        _finish(wheel, later, site, prefix)
    return stamps | stamps_of(prefix, unstamped)


def stage_wheels(
    wheels: Wheels, sources: Mapping[PypiFile, Path], layout: Layout, stage: Path
) -> None:
    """Lay packages out in another folder, as they would lie in the environment.

    `sources` gives the path of each source archive. The environment may be one that envkit did
    not make, so uv says where its site-packages is, and what is built for it is not kept.
    """
    places = {file: wheel.for_uv for file, wheel in wheels.items()}
    _install({**places, **sources}, layout, "--no-build-isolation", "--prefix", str(stage))
    sites = {path.name: path.parent for path in stage.glob("**/*-packages/*.dist-info")}
    for wheel in wheels.values():
        _finish(wheel, wheel.manifest.site, sites[wheel.manifest.info], stage)
    (stage / ".lock").unlink(missing_ok=True)


def refuse_overwrites(
    wheels: Wheels, coming: Iterable[CondaFile], prefix: Path | None = None
) -> None:
    """Refuse conda's files under a name that the solve missed: of cached packages, or in a prefix.

    Call it before both are in place. rattler would write through a wheel's link, into the cache.
    """
    if not wheels:
        return
    owners: dict[str, str] = {}

    def note(name: str, paths: Iterable[object]) -> None:
        inner = (str(path).replace("\\", "/").partition("site-packages/")[2] for path in paths)
        owners.update(dict.fromkeys(inner, name))

    for package in coming:
        note(package.name, conda_paths(cached_path(package)))
    for record in (prefix / "conda-meta").glob("*.json") if prefix else ():
        note(record.name.rsplit("-", 2)[0], conda_files(record.read_bytes()))
    for file, (_, manifest) in wheels.items():
        # Namespace packages share empty __init__.py files.
        names = [member.name for member in manifest.site if member.size]
        if clashes := sorted(owners.keys() & [*names, f"{manifest.info}/METADATA"]):
            raise NoStackError(
                f"PyPI's {file.name} would overwrite conda's {owners[clashes[0]]}",
                fault="pip_overwrites_conda",
                file=clashes[0],
                next=f'keep one of them in the recipe, or add exclude = ["{file.name}"]',
            )


def uv_error(finished: process.Finished) -> WorkError:
    full = DISK_FULL.search(finished.errors)
    return WorkError(
        "cannot install the PyPI packages",
        fault="disk_full" if full else "install_failed",
        cause=finished.errors[-3000:] or f"uv {finished.ending}",
        next="free some space" if full else "correct the cause, then run the command again",
    )


def _install(places: Mapping[PypiFile, Path], layout: Layout, *options: str) -> None:
    """uv gets a new cache each time, since it would link from an old one without a look."""
    if not places:
        return
    with files.scratch_folder(wait=False) as folder:
        for path in places.values():  # In one folder: uv would search each for every package.
            try:
                os.link(path, folder / path.name)
            except OSError:
                shutil.copyfile(path, folder / path.name)
        files.write_file(folder / "locked.txt", "".join(f"{f.name}=={f.version}\n" for f in places))
        finished = run_uv(
            *["pip", "install", "--quiet", "--no-deps", "--no-index"],
            *["--find-links", ".", "-r", "locked.txt", "--python", str(layout.python), *options],
            cwd=folder,
            env={"PYTHONNOUSERSITE": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            cache=folder / "cache",
        )
    if finished.code != 0:
        raise uv_error(finished)


def _upsets_uv(name: str) -> bool:
    """uv starts Python, which runs any .pth file, and takes an .egg-info for a package."""
    return ".egg-info" in name or name.endswith(".pth")


def _finish(wheel: Unpacked, unlinked: list[Member], site: Path, prefix: Path) -> None:
    """Follows uv, which has listed in the RECORD only the files that it installed itself."""
    folder, manifest = wheel
    link_members(folder / "site", unlinked, site)
    link_members(folder / "data", manifest.data, prefix)
    up = os.path.relpath(prefix, site).replace(os.sep, "/")
    rows = [(member.name, member.digest, member.size) for member in manifest.site]
    rows += [(f"{up}/{member.name}", member.digest, member.size) for member in manifest.data]
    with files.long_form(site / manifest.info / "RECORD").open("ab") as record:
        record.write(record_rows(rows))
