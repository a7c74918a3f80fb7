"""pyproject.toml, with extras as in `pyproject.toml[gpu]`; or a project that has only setup.py."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envkit.errors import InputError, bad_usage
from envkit.progress import listed
from envkit.recipe.table import suggest
from envkit.source.envfile.model import FAULT, EnvironmentFile, Line, Remarks
from envkit.source.envfile.pip_section import read_pip_section
from envkit.source.given import is_file, is_toml_of, path_of, start_of, with_extras
from envkit.source.listing import folder_name, listing, python_beside, reading, take_python
from envkit.source.manifest.document import Manifest, brackets
from envkit.source.model import Reader

if TYPE_CHECKING:
    from envkit.source.manifest.project import Project

SETUPS = ("setup.py", "setup.cfg")


def lists_dependencies(path: Path) -> bool:
    """Many a pyproject.toml holds only the settings of tools."""
    signs = r"""^\s*(\[tool\.(pixi|poetry)\b|\[project\.optional-|dependencies\s*=(?!\s*\[\s*\]))"""
    return bool(re.search(rf"""(?m){signs}|["']dependencies["']""", start_of(str(path))))


def note_lock(folder: Path, names: Sequence[str], remarks: Remarks) -> None:
    for name in names:
        if os.path.isfile(folder / name):
            remarks.notes.append(f"{name} is not read, so versions may differ from those in it")


def _recognises(given: str) -> bool:
    tables = r"project|build-system|dependency-groups|tool\.(poetry|uv)"
    return _is_setup(given) or is_toml_of(given, "pyproject.toml", tables)


def _is_setup(given: str) -> bool:
    return path_of(given).name in SETUPS and is_file(given)


def _parse(given: str, platform: str, remarks: Remarks) -> EnvironmentFile:
    from envkit.source.manifest import poetry, uv
    from envkit.source.manifest.project import read_project

    path, extras = with_extras(given)
    if _is_setup(given):
        return _left_to_its_build(path, extras, platform, remarks)
    manifest = Manifest(path)
    project = read_project(manifest)
    poetry.add_poetry(manifest, project)
    if not project.name and not project.needs and not project.groups:
        if os.path.isfile(path.parent / "setup.py") or "build-system" in manifest.top.data:
            return _left_to_its_build(path, extras, platform, remarks)
        advice = "add a [project] table with a name and dependencies, or give another file"
        raise InputError(f"{path} does not say what to install", fault=FAULT, next=advice)
    _require_known(extras, project, path)
    asked = project.widened(extras)
    lines = project.needs + project.lines_of(extras)
    options = [*poetry.poetry_indexes(manifest, lines, platform, remarks)]
    options += uv.uv_options(manifest, remarks)
    lines = [*uv.with_sources(manifest, lines, asked, platform, remarks)]
    lines += _itself(manifest, project, extras, remarks)
    pip = read_pip_section([*filter(None, [project.python]), *options, *lines], path, remarks)
    limits = manifest.top.table("tool").table("uv").texts("constraint-dependencies")
    pip.constraints += read_pip_section(map(manifest.line, limits), path, remarks).requirements
    if unused := [name for name in project.extras if name not in asked]:
        remarks.notes.append(f"Extras that were not asked for: {listed(unused, 20)}")
    note_lock(path.parent, ("uv.lock", "poetry.lock"), remarks)
    python = take_python(pip) + python_beside(path.parent, remarks)
    return listing(path, platform, project.name or folder_name(path), python, pip)


def _require_known(extras: Collection[str], project: Project, path: Path) -> None:
    known = [*project.extras, *project.groups]
    if "optional-dependencies" in project.dynamic and not project.extras:
        return
    for extra in extras:
        if extra not in known:
            advice = suggest(extra, known) if known else f"leave out [{extra}]"
            raise bad_usage(f"{path} has no extra called {extra!r}", advice)


def _itself(
    manifest: Manifest, project: Project, extras: Collection[str], remarks: Remarks
) -> list[Line]:
    """As with uv, a project is installed when it says how it is built."""
    path, tool = manifest.path, manifest.top.table("tool")
    builds = "build-system" in manifest.top.data or os.path.isfile(path.parent / "setup.py")
    builds |= bool({"dependencies", "optional-dependencies"} & {*project.dynamic})
    for table, key in ((tool.table("uv"), "package"), (tool.table("poetry"), "package-mode")):
        builds = table.flag(key) if key in table.data else builds
    if not builds or not project.name or path.name != "pyproject.toml":
        why = "it is not set up to be built" if not builds else "that needs a named pyproject.toml"
        remarks.notes.append(f"The project itself is not installed, since {why}")
        return []
    own = tuple(name for name in extras if name in project.extras or name not in project.groups)
    return [manifest.line(f"-e {project.name}{brackets(own)} @ .", "name")]


def _left_to_its_build(
    path: Path, extras: tuple[str, ...], platform: str, remarks: Remarks
) -> EnvironmentFile:
    lines = [Line(f"-e .{brackets(extras)}", path, 0)]
    for setup in (path.parent / name for name in SETUPS):
        limit = r"""(?m)^[^#\n]*\bpython_requires *= *["']?([<>=!~][<>=!~\d.*, ]+)"""
        if found := re.search(limit, start_of(str(setup))):
            lines.append(replace(lines[0], text=f"python{found[1].strip(', ')}", path=setup))
    pip = read_pip_section(lines, path, remarks)
    python = take_python(pip) + python_beside(path.parent, remarks)
    return listing(path, platform, folder_name(path), python, pip)


READER = Reader(60, _recognises, reading(_parse))
