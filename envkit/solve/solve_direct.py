"""Learn the name, version and commit or hash of each project that no index serves."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from envkit.errors import EnvkitError, InputError, WorkError
from envkit.net.advice import network_advice
from envkit.net.urls import local_path
from envkit.solve.direct import Wanted, as_locked, hide, parse_direct, require_present, unsigned
from envkit.solve.lock import DirectProject
from envkit.solve.uv_solver import UvFailed, UvSolver
from envkit.system import files


@dataclass(frozen=True)
class Pinned:
    project: DirectProject
    extras: tuple[str, ...]

    def line(self, extras: Collection[str]) -> str:
        wanted = as_locked(self.project)
        return replace(wanted, extras=tuple(sorted({*extras, *self.extras}))).line


def pin_direct(
    lines: Sequence[str],
    solver: UvSolver,
    keep: Sequence[DirectProject] = (),
    update: Collection[str] = (),
) -> list[Pinned]:
    """Of two with one name the later wins, with the extras of both. Commits in `keep` stay."""
    commits = {
        (project.url.rpartition("@")[0], project.ref, project.subdirectory): project
        for project in keep
        if project.url.startswith("git+") and project.name not in update
    }
    found: dict[str, Pinned] = {}
    for wanted in map(parse_direct, dict.fromkeys(lines)):
        require_present(wanted)
        if kept := commits.get((unsigned(wanted.url), wanted.ref, wanted.subdirectory)):
            project = replace(kept, signed_url=f"{wanted.url}@{kept.url.rpartition('@')[2]}")
        else:
            project = _inspect(wanted, solver)
        earlier = found[project.name].extras if project.name in found else ()
        found[project.name] = Pinned(project, earlier + wanted.extras)
    return [found[name] for name in sorted(found)]


def _inspect(wanted: Wanted, solver: UvSolver) -> DirectProject:
    # uv would otherwise trust what it read earlier from the same path or URL.
    options = ["--no-deps", "--refresh"]
    with files.scratch_folder() as folder:
        try:
            [package] = solver.compile(folder, [replace(wanted, extras=()).line], options)
        except UvFailed as error:
            raise _explain(wanted, solver, hide(str(error), wanted.url)) from None
    url, path = wanted.url, local_path(wanted.url)
    sha256 = package.get("archive", {}).get("hashes", {}).get("sha256")
    if path and path.is_file():
        sha256 = files.sha256_of(path)
    if wanted.sha256 and sha256 != wanted.sha256.lower():
        raise WorkError(
            f"{unsigned(url)} does not have the hash that is asked for",
            fault="hash",
            found=str(sha256),
            next="check the file, and correct #sha256= if it has changed on purpose",
        )
    if "vcs" in package:
        url += f"@{package['vcs']['commit-id']}"
    version = "" if "directory" in package else package.get("version", "")
    place = (unsigned(url), sha256, wanted.subdirectory, wanted.editable, wanted.ref)
    return DirectProject(package["name"], version, *place, signed_url=url)


def _explain(wanted: Wanted, solver: UvSolver, text: str) -> EnvkitError:
    place, cause = str(local_path(wanted.url) or unsigned(wanted.url)), text[-3000:]
    if "No solution found" in text:
        message = f"{place} is not for Python {solver.python} on {solver.platform}"
        advice = "give a build that is, or change the Python in the recipe"
    elif "Git executable not found" in text:
        message, advice = f"{place} needs git", "install git, or give a wheel or an archive's URL"
    elif re.search("failed to (fetch|find) (branch|tag|commit)|find remote ref", text):
        message = f"{place} has no branch, tag or commit {wanted.ref}, or cannot be reached"
        advice = "check the name after @, and that `git ls-remote` reads the repository"
    elif re.search("Git operation failed|error sending request|HTTP status|Request failed", text):
        advice = network_advice(text, "index-url in pip's settings")
        if "Git operation failed" in text:
            advice = "check the address, and that `git ls-remote` reads the repository"
        return WorkError(f"cannot fetch {place}", fault="network", cause=cause, next=advice)
    else:
        message, advice = f"cannot read or build {place}", "correct the project, or give its wheel"
    return InputError(message, fault="bad_project", cause=cause, next=advice)
