"""Swap some of an environment's wheels for others, and hold the rest as they are."""

from __future__ import annotations

import contextlib
import csv
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit.errors import EnvkitError, NoStackError, WorkError
from envkit.installer.network import Network
from envkit.installer.packages import stage_packages
from envkit.machine.model import numbers
from envkit.net.advice import network_advice
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Distribution
from envkit.progress import Progress
from envkit.recipe.model import Packages
from envkit.recipe.pins import requirement_name
from envkit.repair.requirements import Need, declared, family, kin, normal_version, same_version
from envkit.repair.stage import Stage
from envkit.solve.lock import PypiFile
from envkit.solve.own_index import indexes_for
from envkit.solve.solve_pypi import OPENCVS, choose_file
from envkit.solve.uv_solver import UvFailed, UvSolver, empty_wheel
from envkit.system import files


@dataclass(frozen=True)
class Swap:
    facts: Facts
    old: tuple[Distribution, ...] = ()
    new: tuple[PypiFile, ...] = ()
    pip_options: tuple[str, ...] = ()

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.old} | {file.name for file in self.new}

    @property
    def description(self) -> str:
        """Every change, with its versions."""
        old, coming = {p.name: p.version for p in self.old}, {file.name for file in self.new}
        said = [f"remove {p.name} {p.version}" for p in self.old if p.name not in coming]
        for file in self.new:
            was = old.get(file.name, "")
            how = " again" if same_version(was, file.version) else was and f" in place of {was}"
            said.append(f"install `{file.name}=={file.version}`{how}")
        return ", ".join(said)

    def stage(self, stage: Stage, progress: Progress) -> None:
        site = stage.layout.site_packages(self.facts[steps.PYTHON].series)
        stage_removal(stage, site, {(package.name, package.version) for package in self.old})
        network, platform = Network(self.pip_options), self.facts.machine.platform
        stage_packages(self.new, stage.layout, stage.root, progress, network, platform)


def own_wheels(facts: Facts) -> list[Distribution]:
    """What pip or uv has put in the environment itself."""
    return [p for p in facts.installed.python if p.source == "environment" and not p.conda]


def swap_for(
    facts: Facts,
    new: Sequence[PypiFile],
    remove: Collection[str] = (),
    pip_options: Sequence[str] = (),
) -> Swap:
    """The new files take the place of their packages, and of any other OpenCV."""
    going = {*remove, *(file.name for file in new)}
    going.update(OPENCVS if any(file.name in OPENCVS for file in new) else ())
    old = tuple(package for package in own_wheels(facts) if package.name in going)
    return Swap(facts, old, tuple(new), tuple(pip_options))


def solve_swap(
    facts: Facts,
    wanted: Sequence[str],
    *,
    remove: Collection[str] = (),
    movable: Collection[str] = (),
    again: Collection[str] = (),
    limits: Sequence[Need] | None = None,
    given: Mapping[str, str] | None = None,
    pip_options: Sequence[str] = (),
) -> Swap:
    """Find the wheels that meet these requirements, or raise NoStackError. Nothing is changed.

    A version such as `torch==2.6.0+cu126` comes from the framework's own index. Every other package
    is held, but one in `movable` moves if the solve cannot do without that. A package that keeps
    its version is left alone, unless it is in `again`. `limits` are what the held packages ask for,
    by default as they declare it. `given` holds the versions that another installer will put in.
    """
    installed = {n: p.version for n, p in facts.installed.in_use.items() if n not in remove}
    installed |= given or {}
    limits = declared(facts) if limits is None else limits
    limits = [need for need in limits if need.asker not in remove]
    lines = [*wanted]
    with files.scratch_folder() as folder:
        packages = Packages(pypi=tuple(wanted), pip_options=tuple(pip_options))
        python, machine = facts[steps.PYTHON].version, facts.machine
        indexes = indexes_for(packages, folder / "index")
        solver = UvSolver(machine.platform, python, machine.glibc, indexes)
        while True:
            free = {*map(requirement_name, lines)}
            try:
                found = _solve(facts, solver, folder, lines, installed, limits, remove)
                break
            except UvFailed as error:
                named = set(re.findall(r"\s([a-z0-9][\w.-]*)(?:\[[^]]*\])?[=<>~!{]", str(error)))
                if not (more := named & installed.keys() & set(movable) - free):
                    raise _refusal(str(error)) from None
                lines += sorted(more)
    new = [
        f
        for f in found
        if f.name in again or not same_version(f.version, installed.get(f.name, ""))
    ]
    return swap_for(facts, new, remove, pip_options)


def _solve(
    facts: Facts,
    solver: UvSolver,
    folder: Path,
    lines: Sequence[str],
    installed: Mapping[str, str],
    limits: Sequence[Need],
    removed: Collection[str],
) -> list[PypiFile]:
    free = {*map(requirement_name, lines)}
    by_family = {family(name): name for name in free}
    versions = {
        name: version for name, text in installed.items() if (version := normal_version(text))
    }
    held = {name: version for name, version in versions.items() if family(name) not in by_family}
    constraints = [f"{n} @ {empty_wheel(folder, n, v).as_uri()}" for n, v in held.items()]
    constraints += [
        by_family.get(family(need.name), need.name) + need.versions
        for need in limits
        if need.versions and need.name not in held and (not need.declared or need.asker not in free)
    ]
    # What is here under another name, or with no version that uv can read, is not fetched again.
    here = {*installed, *free, *(each.name for each in facts.installed.conda if each.records)}
    kinds = {*map(kin, here), *(kin(c.name) for c in facts.installed.conda if "opencv" in c.name)}
    others = {*here, *(need.name for need in limits)}
    excluded = {name for name in others if kin(name) in kinds} - held.keys() - free - {*removed}
    excluded |= {name for name in OPENCVS if "opencv" in kinds} - held.keys() - free
    files.write_file(folder / "held.txt", "\n".join(constraints))
    files.write_file(folder / "excluded.txt", "\n".join(excluded))
    options = ["--constraints", "held.txt", "--excludes", "excluded.txt", "--only-binary=:all:"]
    # A package that comes under a new name keeps the lowest version that it had under the others.
    before = sorted(facts.installed.python, key=lambda p: numbers(p.version), reverse=True)
    had = {family(package.name): normal_version(package.version) for package in before}
    favoured = {name: had[family(name)] for name in free if had.get(family(name))}
    found = solver.compile(folder, lines, options, favoured)
    return [choose_file(each, folder, {}, ()) for each in found if each["name"] not in held]


def _refusal(text: str) -> EnvkitError:
    if "No solution found" in text:
        message = "no wheels fit the packages that must stay"
        return NoStackError(message, fault="unsolvable", cause=text.strip()[:1500])
    advice = network_advice(text, "index-url in pip's settings")
    return WorkError("cannot solve the PyPI packages", fault="network", cause=text, next=advice)


def stage_removal(stage: Stage, site: Path, going: Collection[tuple[str, str]]) -> None:
    """Take out the wheels of these names and versions.

    A file that a remaining package lists too, such as a namespace's __init__.py, stays.
    """
    doomed: set[str] = set()
    spared: set[str] = set()
    for info in [*site.glob("*.dist-info"), *site.glob("*.egg-info")] if going else ():
        name, version, *_ = *info.stem.split("-"), ""
        goes = (canonicalize_name(name), version) in going
        if goes and not any((info / each).is_file() for each in ("RECORD", "installed-files.txt")):
            raise NoStackError(
                f"{name} {version} has no list of its files, so it cannot be taken out",
                fault="files_damaged",
                next=f"delete {info} and the package's folder, and install it again",
            )
        (doomed if goes else spared).update(_listed(info))
        doomed.update(map(str, info.rglob("*")) if goes else ())
    for path in doomed - spared:
        stage.remove(Path(path))


def _listed(info: Path) -> Iterator[str]:
    for record, start in (("RECORD", info.parent), ("installed-files.txt", info)):
        with contextlib.suppress(OSError, csv.Error):
            rows = csv.reader((info / record).read_text("utf-8", "replace").splitlines())
            yield from (os.path.normpath(os.path.join(start, row[0])) for row in rows if row)
