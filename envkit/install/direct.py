"""Install the projects that no index serves: archives, folders and git commits."""

from __future__ import annotations

import json
import re

from envkit.errors import WorkError
from envkit.net.indexes import Indexes, read_indexes
from envkit.net.urls import local_path
from envkit.net.uv import run_uv
from envkit.progress import Progress
from envkit.solve.direct import as_locked, hide, require_present, unsigned
from envkit.solve.lock import DirectProject, Lock
from envkit.system import files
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
    elif re.search("No space left|quota|not enough space", text):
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
