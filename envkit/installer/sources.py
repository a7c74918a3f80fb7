"""Build a source archive into a wheel, once for each Python, and keep that like any other."""

from __future__ import annotations

import tarfile
import zipfile
from pathlib import Path

from envkit.errors import WorkError
from envkit.installer import cache
from envkit.installer.cache_contents import delete_own
from envkit.installer.fetch import taking_turns
from envkit.installer.pypi import uv_error
from envkit.installer.unpacked import Unpacked, unpack_wheel, whole
from envkit.net.indexes import read_indexes
from envkit.net.uv import run_uv
from envkit.solve.lock import Lock, PypiFile
from envkit.system import files, folders
from envkit.system.layout import Layout

_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs", ".f", ".f90")


def built_before(file: PypiFile, lock: Lock) -> Unpacked | None:
    return whole(cache.unpacked_path(file, lock), file.sha256)


def build(file: PypiFile, lock: Lock, layout: Layout, *, offline: bool) -> Unpacked:
    """With the environment's Python, which must have its wheels by then."""
    with taking_turns(file, lambda: None), files.scratch_folder() as folder:
        if found := built_before(file, lock):  # Another envkit may have built it meanwhile.
            return found
        wheel = _wheel_of(file, lock, layout, folder, offline)
        target = cache.unpacked_path(file, lock)
        return unpack_wheel(wheel, wheel.name, target, file.sha256)


def needs_a_builder(file: PypiFile, lock: Lock) -> bool:
    """A plain setup.py builds with the environment's setuptools, so nothing unlocked is fetched."""
    if "setuptools" not in {other.name for other in lock.downloads}:
        return True
    return any(name.partition("/")[2] == "pyproject.toml" for name in _names_in(file))


def has_code_to_compile(file: PypiFile) -> bool:
    return any(name.lower().endswith(_COMPILED) for name in _names_in(file))


def _names_in(file: PypiFile) -> list[str]:
    path = cache.cached_path(file)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                return zipped.namelist()
        with tarfile.open(path) as tarred:
            return tarred.getnames()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        return []  # uv will say what is wrong with it.


def _wheel_of(file: PypiFile, lock: Lock, layout: Layout, folder: Path, offline: bool) -> Path:
    """The build tools are kept in a cache that is cheap to start again when it is damaged."""
    options, env = ["--no-index", "--no-build-isolation"], {"PYTHONNOUSERSITE": "1"}
    if needs_a_builder(file, lock):
        indexes = read_indexes(lock.pip_options)
        options = [*indexes.uv_options(), *(["--offline"] if offline else [])]
        env |= indexes.uv_variables()
    tools = folders.tool_cache() / "built"

    def attempt() -> Path:
        finished = run_uv(
            *["build", "--wheel", "--no-sources", "--out-dir", str(folder), *options],
            *["--python", str(layout.python), str(cache.cached_path(file))],
            cwd=folder,
            env=env,
            cache=tools,
        )
        if finished.code != 0:
            raise uv_error(finished)
        return next(folder.glob("*.whl"))

    had_tools = tools.exists() and "--no-index" not in options and not offline
    try:
        return attempt()
    except WorkError as error:
        if error.fault == "disk_full" or not had_tools:
            raise
    delete_own(tools)
    return attempt()
