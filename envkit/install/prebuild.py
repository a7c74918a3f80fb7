"""Turn into wheels whatever could not be built with no network, for a pack."""

from __future__ import annotations

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import parse_wheel_filename

from envkit.errors import InputError, WorkError
from envkit.install import cache
from envkit.install.direct import require_unchanged
from envkit.install.fetch import fetch_wheels
from envkit.install.obtain import taking_turns
from envkit.install.pypi import needs_a_builder
from envkit.net.indexes import read_indexes
from envkit.net.urls import local_path
from envkit.net.uv import run_uv
from envkit.progress import Progress
from envkit.solve.direct import hide
from envkit.solve.lock import DirectProject, Lock, PypiFile
from envkit.system import files, process


def self_contained(lock: Lock, progress: Progress) -> Lock:
    """The lock's PyPI files must be in the cache. So are those of the result."""
    sources = [f for f in lock.pypi if not f.filename.endswith(".whl") and needs_a_builder(f, lock)]
    wheels = [_wheel(file.name, cache.cached_path(file), lock, progress) for file in sources]
    for project in lock.direct:
        with files.scratch_folder() as folder:
            source = _source_of(project, folder, progress)
            inner = source / project.subdirectory if project.subdirectory else source
            wheels.append(
                _wheel(project.name, inner if source.is_dir() else source, lock, progress)
            )
    pypi = [file for file in lock.pypi if file not in sources] + wheels
    return replace(lock, pypi=tuple(sorted(pypi, key=lambda file: file.name)), direct=())


def _source_of(project: DirectProject, folder: Path, progress: Progress) -> Path:
    url = project.signed_url or project.url
    if path := local_path(url):
        require_unchanged(project)
        return path
    if not url.startswith("git+"):
        name = unquote(urlsplit(url).path).rpartition("/")[2]
        file = PypiFile(project.name, project.version, name, project.sha256 or "", 0, url)
        return fetch_wheels([file], progress)[0]
    address, _, commit = url.removeprefix("git+").rpartition("@")
    for words in (
        ["clone", "--quiet", "--no-checkout", "--", address, "."],
        ["fetch", "--quiet", "--", "origin", commit],
        ["checkout", "--quiet", "FETCH_HEAD"],
        ["submodule", "update", "--quiet", "--init", "--recursive"],
    ):
        if (done := process.run(["git", *words], timeout=1800, cwd=folder)).code != 0:
            raise WorkError(
                f"cannot fetch {project.name}",
                fault="network",
                cause=hide(done.errors[-2000:], url),
                next="check the address and your access to it",
            )
    return folder


def _wheel(name: str, source: Path, lock: Lock, progress: Progress) -> PypiFile:
    if source.suffix == ".whl":
        return _into_cache(name, source)
    progress.step(f"Building {name}")
    indexes = read_indexes(lock.pip_options)
    with files.scratch_folder() as folder:
        options = ["--python", sys.executable, "--out-dir", str(folder), *indexes.uv_options()]
        # A folder goes by way of a source archive, which leaves out any stale build/ in it.
        options += [] if source.is_dir() else ["--wheel"]
        done = run_uv("build", "--quiet", *options, source, cwd=folder, env=indexes.uv_variables())
        if pure := next(folder.glob("*-none-any.whl"), None):
            return _into_cache(name, pure)
    raise InputError(
        f"{name} has no wheel, and none can be built here for the pack",
        fault="build_failed",
        cause=done.errors[-2000:] if done.code else "it has compiled code",
        next="build its wheel for that machine's Python, and give it with --with",
    )


def _into_cache(name: str, wheel: Path) -> PypiFile:
    version = str(parse_wheel_filename(wheel.name)[1])
    file = PypiFile(name, version, wheel.name, files.sha256_of(wheel), wheel.stat().st_size)
    with taking_turns(file, lambda: None):
        if not cache.is_whole(file):
            shutil.copyfile(wheel, cache.cached_path(file))
            cache.seal(file)
    return file
