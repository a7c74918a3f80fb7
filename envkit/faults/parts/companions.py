"""Packages that are compiled against one build of a framework, as torchvision is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from envkit.faults.framework.builds import (
    by_subject,
    conda_record,
    has_gpu,
    nearest_build,
    public,
    series,
)
from envkit.faults.framework.changes import (
    FORGE,
    Change,
    companions_of,
    to_build,
)
from envkit.faults.symptoms import fault_of
from envkit.frameworks.model import Framework
from envkit.machine.model import numbers
from envkit.machine.platforms import platform_named
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Build, Distribution
from envkit.recipe.pins import requirement_name
from envkit.repair.requirements import declared
from envkit.solve.holdings import cuda_in


@dataclass(frozen=True)
class Misfit:
    name: str
    cause: str
    """Ends the sentence 'it was built for ...'."""
    evidence: str
    certain: bool = True
    """False where it often works all the same."""
    loads: bool = False
    """It fails only once it is given a tensor on the GPU."""


def misfits(facts: Facts, framework: Framework, build: Build) -> Iterator[Misfit]:
    for name in companions_of(facts, framework):
        found = facts.installed.in_use[name]
        imported = facts.activated.get(steps.import_of(name).name)
        if misfit := _by_release(facts, framework, found) or _by_build(facts, build, found):
            yield misfit
        elif imported and fault_of(imported) == "torch_companion_mismatch":
            said = str(imported.error).strip().rpartition("\n")[2]
            yield Misfit(name, _another(facts, "build"), said)


def _another(facts: Facts, what: str) -> str:
    return by_subject(facts, f"another {what}", f"another {what} of {facts.title}")


def _by_release(facts: Facts, framework: Framework, found: Distribution) -> Misfit | None:
    name, own, title = found.name, series(found.version), framework.title
    main = facts.installed.in_use.get(framework.name)
    # conda's solver goes by what its builds declare, and it pairs other releases than PyPI does.
    if not main or (main.conda and found.conda and not _is_makers(facts, framework)):
        return None
    row, cause = framework.release_of(facts.version), _another(facts, "release")
    theirs = [each.series for each in framework.releases if each.in_step[name] == own]
    asked = [n for n in declared(facts) if (n.asker, n.name) == (name, framework.name)]
    if unmet := [need for need in asked if not need.allows(main.version)]:
        in_series = series(facts.version) in theirs
        evidence = f"{unmet[0]}, and {main.version} is installed"
        return Misfit(name, cause, evidence, certain=not in_series)
    is_final = re.fullmatch(r"[\d.]+(post\d+)?(\+.*)?", main.version)
    if any(need.versions for need in asked) or not is_final or series(facts.version) in theirs:
        return None
    # The newest in the table has no upper limit, and the table cannot speak of later ones.
    newest = numbers(framework.releases[0].in_step[name])
    if row and (numbers(own) <= newest or numbers(row.in_step[name]) < newest):
        evidence = f"{title} {row.series} goes with {name} {row.in_step[name]}, not {found.version}"
        return Misfit(name, cause, evidence, certain=bool(theirs) or numbers(own) > newest)
    if not row and theirs and numbers(own) < newest:
        evidence = f"{name} {found.version} goes with {title} {theirs[0]}, not {facts.version}"
        return Misfit(name, cause, evidence)
    return None


def _is_makers(facts: Facts, framework: Framework) -> bool:
    """The framework's makers had a conda channel of its name, whose builds follow their wheels."""
    record = conda_record(facts, framework.name)
    return bool(record and record.channel == record.name)


def _by_build(facts: Facts, build: Build, found: Distribution) -> Misfit | None:
    framework, name = facts.framework, found.name
    own = build.cuda if build.cuda_build else ""
    if not framework or own is None or (theirs := _cuda_of(facts, framework, found)) is None:
        return None
    exact = SpecifierSet(framework.same_cuda.get(name, "<0")).contains(public(found.version))
    if numbers(own)[: 1 + exact] == numbers(theirs)[: 1 + exact]:
        return None
    cause, other = (f"CUDA {cuda}" if cuda else "the CPU" for cuda in (theirs, own))
    evidence = f"{name} {found.version} is built for {cause}, and {framework.title} for {other}"
    # A list may not say on which system PyPI's wheel was taken, or that it was PyPI's at all.
    guessed = facts.target.pasted and not found.conda and "+" not in found.version and not own
    cause = f"{cause}, and {by_subject(facts, 'this build', framework.title)} for {other}"
    return Misfit(name, cause, evidence, certain=not guessed, loads=not theirs)


def _cuda_of(facts: Facts, framework: Framework, found: Distribution) -> str | None:
    """Empty for a CPU build, and None where that is not known."""
    record = conda_record(facts, found.name)
    if mark := record.build if record else found.version.partition("+")[2]:
        cuda = cuda_in(mark)
        return cuda if "." in cuda else "" if "cpu" in mark else None
    if found.local or not (facts.build and facts.build.origin):
        return None  # Two wheels from PyPI go together if their releases do.
    rows = [r for r in framework.releases if r.in_step[found.name] == series(found.version)]
    if not rows or not platform_named(facts.machine.platform).usual:
        return None
    return rows[-1].cuda if facts.machine.platform in rows[-1].gpu else ""


def in_step(facts: Facts) -> Change | None:
    """The companions change, unless the framework has to as well."""
    framework, build = facts.framework, facts.build
    if not framework or not build:
        return None
    if not (names := tuple(misfit.name for misfit in misfits(facts, framework, build))):
        return None
    goal = f"make {' and '.join(names)} match {framework.title} {build.version}"
    row = framework.release_of(build.version)
    if record := conda_record(facts, framework.name):
        kind = "*cpu*"
        if build.cuda_build:
            kind = "*_cu*" if _is_makers(facts, framework) else "cuda*"
        pinned = row and _is_makers(facts, framework)
        specs = [f"{n}={row.in_step[n] if row and pinned else '*'}={kind}" for n in names]
        return Change(
            goal,
            remove=tuple(name for name in names if not conda_record(facts, name)),
            conda=(*specs, f"{record.name}={record.version}={record.build}"),
            channel=record.channel if pinned else FORGE,
            automatic=record.channel == FORGE,
        )
    gpu = build.cuda_build or has_gpu(facts)
    release = nearest_build(facts, gpu=gpu) or nearest_build(facts, gpu=False)
    if not release:
        return None
    whole = to_build(facts, framework, release, gpu=gpu and release.build != "cpu")
    if (release.version, release.build) != (build.version, build.origin):
        return whole
    kept = [line for line in whole.install if requirement_name(line) in (framework.name, *names)]
    automatic = not any(conda_record(facts, name) for name in names)
    return Change(goal, tuple(kept), names, release.build, automatic=automatic)
