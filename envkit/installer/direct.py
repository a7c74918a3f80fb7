"""Install the projects that no index serves, or turn them into wheels for a pack."""

from __future__ import annotations

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import parse_wheel_filename

from envkit.errors import InputError, WorkError
from envkit.installer import cache
from envkit.installer.fetch import fetch_wheels, taking_turns
from envkit.installer.sources import needs_a_builder
from envkit.net.conda import DISK_FULL
from envkit.net.indexes import Indexes, read_indexes
from envkit.net.urls import local_path
from envkit.net.uv import run_uv
from envkit.progress import Progress
from envkit.solve.direct import as_locked, hide, require_present, unsigned
from envkit.solve.lock import DirectProject, Lock, PypiFile
from envkit.system import files, process
from envkit.system.layout import Layout


def install_direct(
    lock: Lock, layout: Layout, progress: Progress, *, offline: bool = False
) -> None:
    """Their dependencies are in the lock, and must be installed already."""
    for project in lock.direct:
        progress.step(f"Installing {project.name} from {local_path(project.url) or project.url}")
        require_present(as_locked(project))
        require_unchanged(project)
        _install(project, layout, read_indexes(lock.pip_options), offline)
    if lock.direct:
        _forget_credentials(layout, lock.series)


def require_unchanged(project: DirectProject) -> None:
    path = local_path(project.url)
    if path and project.sha256 and path.is_file() and files.sha256_of(path) != project.sha256:
        raise WorkError(
            f"{path} has changed since it was locked",
            fault="hash",
            next="run `envkit lock` again, or give the file with --with",
        )


def _install(project: DirectProject, layout: Layout, indexes: Indexes, offline: bool) -> None:
    wanted = as_locked(project)
    line = wanted.line + (f" --hash=sha256:{project.sha256}" if project.sha256 else "")
    # This also makes uv read a path or a URL again, and build again. A commit cannot change.
    again = [] if project.url.startswith("git+") else [f"--reinstall-package={project.name}"]
    env = {"PYTHONNOUSERSITE": "1", "GIT_TERMINAL_PROMPT": "0"}
    with files.scratch_folder() as folder:
        files.write_file(folder / "project.txt", line)
        if project.is_folder:
            # From a folder's own build/, setuptools packs modules that were since deleted.
            base = str(folder / "build").replace("%", "%%")
            files.write_file(folder / "build.cfg", f"[build]\nbuild_base = {base}\n")
            env["DIST_EXTRA_CONFIG"] = str(folder / "build.cfg")
        finished = run_uv(
            *["pip", "install", "--quiet", "--no-deps", "--no-sources", "-r", "project.txt"],
            *["--python", str(layout.python), *again, *indexes.uv_options()],
            *(["--offline"] if offline else []),
            cwd=folder,
            env=indexes.uv_variables() | env,
        )
    if finished.code == 0:
        return
    text = hide(finished.errors, wanted.url)
    if "Hash mismatch" in text:
        fault, advice = "hash", "check the address; if the file changed on purpose, lock again"
    elif DISK_FULL.search(text):
        fault, advice = "disk_full", "free some space"
    elif re.search("Git operation failed|error sending request|HTTP status|[Nn]etwork", text):
        fault, advice = "network", "check the address and your access to it"
        advice = "run it once without --offline" if offline else advice
    else:
        fault, advice = "install_failed", "correct the project, or give its wheel"
    cause = text[-3000:] or f"uv {finished.ending}"
    raise WorkError(f"cannot install {project.name}", fault=fault, cause=cause, next=advice)


def _forget_credentials(layout: Layout, python: str) -> None:
    """`pip freeze` and reports repeat the address that the installer recorded."""
    for path in layout.site_packages(python).glob("*.dist-info/direct_url.json"):
        origin = json.loads(path.read_bytes())
        if (url := unsigned(origin["url"])) != origin["url"]:
            files.write_file(path, json.dumps(origin | {"url": url}))
            # RECORD may list a file with no hash, and must not list it with a wrong one.
            record = path.with_name("RECORD")
            text = re.sub(r"(?m)(/direct_url\.json),.*$", r"\1,,", files.read_text(record))
            files.write_file(record, text)


def self_contained(lock: Lock, progress: Progress) -> Lock:
    """The lock's PyPI files must be in the cache. So are those of the result."""
    sources = [f for f in lock.pypi if not cache.is_wheel(f) and needs_a_builder(f, lock)]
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
        return into_cache(name, source)
    progress.step(f"Building {name}")
    indexes = read_indexes(lock.pip_options)
    with files.scratch_folder() as folder:
        options = ["--python", sys.executable, "--out-dir", str(folder), *indexes.uv_options()]
        # A folder goes by way of a source archive, which leaves out any stale build/ in it.
        options += [] if source.is_dir() else ["--wheel"]
        done = run_uv("build", "--quiet", *options, source, cwd=folder, env=indexes.uv_variables())
        if pure := next(folder.glob("*-none-any.whl"), None):
            return into_cache(name, pure)
    raise InputError(
        f"{name} has no wheel, and none can be built here for the pack",
        fault="build_failed",
        cause=done.errors[-2000:] if done.code else "it has compiled code",
        next="build its wheel for that machine's Python, and give it with --with",
    )


def into_cache(name: str, wheel: Path) -> PypiFile:
    version = str(parse_wheel_filename(wheel.name)[1])
    file = PypiFile(name, version, wheel.name, files.sha256_of(wheel), wheel.stat().st_size)
    with taking_turns(file, lambda: None):
        if not cache.is_whole(file):
            shutil.copyfile(wheel, cache.cached_path(file))
            cache.seal(file)
    return file
