"""pixi.toml, or [tool.pixi] in pyproject.toml: its default environment, or `pixi.toml[NAME]`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from envkit.errors import InputError, bad_usage
from envkit.frameworks.model import frameworks
from envkit.machine.platforms import ALL_PLATFORMS, platform_named
from envkit.progress import listed
from envkit.recipe.table import Table, suggest
from envkit.source.envfile.conda_spec import parse_conda
from envkit.source.envfile.model import FAULT, Dependency, EnvironmentFile, Line, Remarks
from envkit.source.envfile.pip_section import read_pip_section
from envkit.source.given import is_toml_of, path_of, start_of, with_extras
from envkit.source.listing import as_a_projects_fault, folder_name, listing, reading, take_python
from envkit.source.manifest.document import Manifest, brackets, from_a_place, index_for, tables_in
from envkit.source.manifest.project import Project, read_project
from envkit.source.model import Reader
from envkit.source.pyproject import note_lock

_CONDA_TABLES = ("build-dependencies", "host-dependencies", "dependencies")
_NAMES_CUDA = ("cuda-version", "cudatoolkit", "cuda-toolkit", "cuda", "pytorch-cuda")


def _recognises(given: str) -> bool:
    in_pyproject = r"tool\.pixi\.(workspace|project)|tool\.pixi(?=\s*\])"
    tables = f"workspace|dependencies|pypi-dependencies|{in_pyproject}"
    # Before `workspace`, pixi called that table `project`.
    older = r"(?ms)^\s*\[project\].*^\s*channels\s*="
    if path_of(given).name.lower() == "pyproject.toml":
        return is_toml_of(given, "", in_pyproject)
    return is_toml_of(given, "pixi.toml", tables) or bool(re.search(older, start_of(given)))


class _Environment:
    """The features that make up one environment, the default feature last."""

    def __init__(self, given: str) -> None:
        path, asked = with_extras(given)
        self.manifest = Manifest(path)
        top, tool = self.manifest.top, self.manifest.top.table("tool")
        self.top = tool.table("pixi") if "pixi" in tool.data else top
        self.project = read_project(self.manifest) if "pixi" in tool.data else Project()
        self.workspace = self.top.table("workspace" if "workspace" in self.top.data else "project")
        if not self.workspace.data:
            advice = "add it, with the channels and the platforms"
            raise InputError(f"{path} has no [workspace] table", fault=FAULT, next=advice)
        self._tables = _by_name(self.top.table("feature"))
        self._known = [*self._tables, *self.project.extras, *self.project.groups]
        self.others = {canonicalize_name(k): k for k in self.top.table("environments").data}
        self.features: list[Table] = []
        self.names: list[str] = []
        self.has_default = True
        self._choose(asked)

    def _choose(self, asked: tuple[str, ...]) -> None:
        """A name that is no environment's is a feature to add."""
        for name in asked:
            if name not in (known := ["default", *self.others, *self._known]):
                problem = f"{self.manifest.path} has no environment or feature called {name!r}"
                raise bad_usage(problem, suggest(name, dict.fromkeys(known)))
        environments = [name for name in asked if name in ("default", *self.others)]
        for name in environments or ["default"]:
            if key := self.others.pop(canonicalize_name(name), None):
                self._add_environment(key)
        self.names += [name for name in asked if name not in environments]
        self.features += [self._tables[name] for name in self.names if name in self._tables]
        self.features += [self.top] * self.has_default

    def _add_environment(self, key: str) -> None:
        table = self.top.table("environments")
        if isinstance(table.data[key], list):
            own = Table({"features": table.data[key]}, table.file, table.name_of(key))
        else:
            own = table.table(key)
        for name in map(canonicalize_name, own.texts("features")):
            if name not in self._known:
                advice = suggest(name, self._known, f"add [feature.{name}.dependencies]")
                raise own.error("features", f"names {name!r}, which is not defined", advice)
            self.names.append(name)
        self.features.append(own)  # An environment may list packages itself.
        self.has_default &= not own.flag("no-default-feature")

    def platforms(self) -> list[Table]:
        """Each has a `platform`, and may have a name and say which CUDA its machines run."""
        found = [*tables_in(self.workspace, "platforms", "platform")]
        for feature in self.features:
            if "platforms" in feature.data:
                names = {*map(_subdir, tables_in(feature, "platforms", "platform"))}
                found = [row for row in found if names & {_subdir(row), row.text("name")}]
        return found

    def channels(self) -> list[Line]:
        owners = (*self.features, self.workspace)
        rows = [row for owner in owners for row in tables_in(owner, "channels", "channel")]

        def priority(row: Table) -> int:
            return value if isinstance(value := row.data.get("priority"), int) else 0

        rows.sort(key=priority, reverse=True)
        return [self.manifest.line(row.text("channel")) for row in rows]


def _by_name(table: Table) -> dict[str, Table]:
    return {canonicalize_name(key): table.table(key) for key in table.data}


def _subdir(row: Table) -> str:
    return row.text("platform") or row.text("name")


def _layers(feature: Table, platform: str, names: set[str]) -> list[Table]:
    """The feature and its targets for this platform. A later one overrides an earlier one."""
    system = platform.partition("-")[0]
    own = {platform, system, *names, *(["unix"] if system != "win" else [])}
    own |= {"macos"} if system == "osx" else set()
    targets = feature.table("target")
    keys = [key for key in targets.data if any(fnmatchcase(name, key) for name in own)]
    return [feature, *map(targets.table, keys)]


def _entries(layers: list[Table], *kinds: str) -> Iterator[tuple[str, Table]]:
    tables = [layer.table(kind) for kind in kinds for layer in layers]
    last = {key.lower(): (table, key) for table in tables for key in table.data}
    for table, key in last.values():
        yield from ((key, entry) for entry in tables_in(table, key, "version"))


def _conda(name: str, entry: Table, environment: _Environment, remarks: Remarks) -> Dependency:
    if entry.flag("workspace"):
        shared = next(tables_in(environment.workspace.table("dependencies"), name, "version"), None)
        if not shared:
            raise entry.error("workspace", "finds nothing", f"add {name} to the workspace's table")
        entry = Table(shared.data | entry.data, entry.file, name)
    for key in entry.data:
        if key in ("path", "git", "url"):
            advice = "list it under [pypi-dependencies], or create this environment with pixi"
            raise entry.error(key, "is not read: conda packages come from channels", advice)
        if key not in ("version", "build", "channel", "subdir", "workspace"):
            remarks.warnings.append(f"{entry.name_of(key)} is ignored")
    channel = f"{entry.text('channel')}::" * ("channel" in entry.data)
    text = f"{channel}{name} {entry.text('version') or '*'} {entry.text('build')}"
    return parse_conda(environment.manifest.line(text.strip().removesuffix(" *"), name))


def _pypi(name: str, entry: Table, manifest: Manifest, remarks: Remarks) -> Iterator[Line]:
    named, version = name + brackets(entry.texts("extras")), entry.text("version").strip()
    text = from_a_place(named, entry) or named + re.sub(r"^\*$", "", version)
    marker = entry.text("env-markers")
    yield manifest.line(text + f" ; {marker}" * bool(marker), name)
    if url := entry.text("index"):
        yield manifest.line(index_for(canonicalize_name(name), url, remarks), url)


def _pip_options(options: Table, manifest: Manifest, remarks: Remarks) -> Iterator[Line]:
    places = [("--index-url", options.text("index-url"))]
    places += [("--extra-index-url", url) for url in options.texts("extra-index-urls")]
    links = tables_in(options, "find-links", "url")
    places += [("--find-links", link.text("url") or link.text("path")) for link in links]
    if isinstance(options.data.get("no-binary"), list):
        places += [("--no-binary", name) for name in options.texts("no-binary")]
    yield from (manifest.line(f"{option} {value}", value) for option, value in places if value)
    if options.text("prerelease-mode") == "allow":
        yield manifest.line("--pre", "prerelease-mode")
    for key in ("dependency-overrides", "no-build-isolation"):
        if options.data.get(key):
            remarks.warnings.append(f"{options.name_of(key)} is ignored")


def _settles_cuda(found: Dependency) -> bool:
    """A framework's CUDA is chosen for the real driver, whatever the file assumes of it."""
    in_a_framework = (each.owns(found.name) for each in frameworks().values())
    return found.name in _NAMES_CUDA or any(in_a_framework)


def _cuda(environment: _Environment, rows: list[Table]) -> Iterator[Dependency]:
    """A driver for CUDA 12 runs any toolkit before 13, and has the solver offer GPU builds."""
    tables = [*rows, *(feature.table("system-requirements") for feature in environment.features)]
    majors = []
    for table in (table for table in tables if "cuda" in table.data):
        value = table.data["cuda"]
        value = value.get("driver") if isinstance(value, dict) else value
        if not (found := re.fullmatch(r"(\d\d?)(\.\d+)*", str(value).strip())):
            raise table.error("cuda", f"cannot be {value!r}", 'write a version, such as "12"')
        majors.append(int(found[1]))
    if majors:
        yield parse_conda(environment.manifest.line(f"cuda-version <{max(majors) + 1}", "cuda"))


def _parse(given: str, platform: str, remarks: Remarks) -> EnvironmentFile:
    environment = _Environment(given)
    manifest, project, path = environment.manifest, environment.project, path_of(given)
    rows = [row for row in environment.platforms() if _subdir(row) == platform]
    if not rows and "platforms" in environment.workspace.data:
        remarks.warnings.append(f"{path.name} does not list {platform} for this environment")
    conda: list[Dependency] = []
    lines = project.needs * environment.has_default + project.lines_of(environment.names)
    lines += _pip_options(environment.workspace.table("pypi-options"), manifest, remarks)
    variables: dict[str, Line] = {}
    for feature in reversed(environment.features):
        layers = _layers(feature, platform, {row.text("name") for row in rows})
        conda += [_conda(*each, environment, remarks) for each in _entries(layers, *_CONDA_TABLES)]
        for name, entry in _entries(layers, "pypi-dependencies"):
            lines += _pypi(name, entry, manifest, remarks)
        lines += _pip_options(feature.table("pypi-options"), manifest, remarks)
        for layer in layers:
            variables |= _activation(layer, manifest, remarks)
            if layer.data.get("constraints"):
                remarks.warnings.append(f"{layer.name_of('constraints')} is ignored")
    if project.python and not any(found.name == "python" for found in conda):
        lines.append(project.python)
    pip = read_pip_section(lines, path, remarks)
    if platform_named(platform).system.has_cuda and not any(
        map(_settles_cuda, conda + pip.requirements)
    ):
        conda += _cuda(environment, rows)
    if environment.others:
        others = listed([*environment.others])
        remarks.notes.append(f"Other environments, for {path.name}[NAME]: {others}")
    note_lock(path.parent, ["pixi.lock"], remarks)
    name = environment.workspace.text("name") or project.name or folder_name(path)
    file = listing(path, platform, name, conda + take_python(pip), pip, environment.channels())
    platforms = [Line(name, path, 0) for name in _installable(environment)]
    return replace(file, platforms=platforms, variables=variables)


def _activation(layer: Table, manifest: Manifest, remarks: Remarks) -> dict[str, Line]:
    activation = layer.table("activation")
    if scripts := activation.texts("scripts"):
        remarks.warnings.append(f"Activation does not run pixi's scripts: {listed([*scripts])}")
    table, root = activation.table("env"), str(manifest.path.absolute().parent)
    reference = r"\$\{{{0}\}}|\${0}\b|%{0}%".format("PIXI_(?:PROJECT|WORKSPACE)_ROOT")
    return {
        name: manifest.line(re.sub(reference, lambda _: root, table.text(name)), name)
        for name in table.data
    }


def _installable(environment: _Environment) -> list[str]:
    names = dict.fromkeys(map(_subdir, environment.platforms()))
    return [name for name in names if name in ALL_PLATFORMS]


def _platforms(given: str) -> list[str]:
    with as_a_projects_fault():
        return _installable(_Environment(given))


READER = Reader(50, _recognises, reading(_parse), _platforms)
