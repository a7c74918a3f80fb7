"""The one result of `create`, `verify`, `doctor` and a matrix cell, and how facts become one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from envkit.environment.additions import Additions
from envkit.faults.outcome import Check, Finding, gpu_runs, none_failed, prove_a_gpu
from envkit.frameworks.model import all_titles, frameworks
from envkit.machine.model import Machine
from envkit.probe import steps
from envkit.probe.facts import SWITCHED_OFF, Facts
from envkit.probe.found import why_no_operations
from envkit.solve.lock import Change
from envkit.source.model import Origin
from envkit.stack.plan import Plan


@dataclass(frozen=True)
class Download:
    bytes: int
    """With an empty cache."""
    conda_packages: int
    pypi_packages: int
    source: Origin
    unknown_sizes: int = 0
    """The packages that `bytes` leaves out, because neither the lock nor the index has a size."""


@dataclass(frozen=True)
class Features:
    """None where it was not found out."""

    onednn: bool | None = None
    channels_first: bool | None = None


@dataclass(frozen=True)
class Seconds:
    install: float
    verify: float


def features_of(facts: Facts) -> Features:
    trials = facts.get(steps.CHANNELS_FIRST)
    works = all(trial.problem is None for trial in trials) if trials else None
    return Features(facts.onednn, works)


@dataclass(frozen=True)
class Report:
    status: Literal["planned", "passed", "failed"]
    name: str
    prefix: Path
    plan: Plan
    machine: Machine
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    gpu_proved: bool = False
    not_proved: tuple[str, ...] = ()
    download: Download | None = None
    replaces: Additions | None = None
    """What the user added or changed in the environment that is there; None if there is none."""
    rolled_back: bool = False
    start: tuple[str, ...] = ()
    """The command that starts the application."""
    launchers: tuple[Path, ...] = ()
    """Jupyter kernels and menu entries that were written."""
    features: Features = Features()
    switched_off: tuple[str, ...] = ()
    """The sections of checks that were left out."""
    seconds: Seconds | None = None
    """Of a create that installed."""
    unchanged_since: str | None = None
    """Set when a create had nothing to do: the checks are those of that time."""
    carried: tuple[str, ...] = ()
    """The user's files that were moved from the earlier environment into this one."""
    saved_in: tuple[Path, ...] = ()
    """The folders that now hold the user's files for which there was no place."""
    changes: tuple[Change, ...] = ()
    """Of an install, uninstall, update or restore: what becomes of each package that moves."""
    revision: int | None = None
    """The number of the state that was proved and kept."""

    @property
    def passed(self) -> bool:
        return self.status == "passed"


@dataclass(frozen=True)
class Fix:
    description: str
    verdict: str
    """kept, unproved, rolled back or not applied; or undone."""
    reason: str = ""
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    """A report as `doctor` gives it: with the facts that it was judged from."""

    facts: Facts
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    fixes: tuple[Fix, ...] = ()

    @property
    def passed(self) -> bool:
        return none_failed(self.checks)

    @property
    def gpu_proved(self) -> bool:
        return prove_a_gpu(self.checks)

    @property
    def not_proved(self) -> tuple[str, ...]:
        """After an error, most gaps only follow from it."""
        if not self.passed:
            return (*gaps_in(self.facts),)
        coverage = coverage_of(self)
        own = (check.not_proved for check in self.checks if check.not_proved)
        return (*coverage.missed, *coverage.in_part, *own)

    @property
    def sections(self) -> Mapping[str, float | None]:
        """Seconds in each; None for one that was switched off."""
        times: dict[str, float | None] = {}
        facts = self.facts
        parts = [(fact.section or "basics", fact) for _, fact in facts.every_step()]
        if facts.target.plan:
            parts += [("unactivated", fact) for _, fact in facts.every_step(unactivated=True)]
        for section, fact in parts:
            if fact.skipped == SWITCHED_OFF:
                times.setdefault(section, None)
            else:
                times[section] = round((times.get(section) or 0) + fact.seconds, 3)
        return times


def gaps_in(facts: Facts) -> Iterator[str]:
    """What was not looked at in the frameworks that are installed."""
    probed = [each for each in facts.by_framework if each.framework]
    names = {each.framework.name for each in probed if each.framework}
    for name in [name for name in facts.builds if name not in names]:
        yield f"that {frameworks()[name].title} works: it was not checked."
    on_gpu = any(each.applies(steps.DEVICES) for each in probed)
    for each in probed:
        if reason := why_no_operations(each):
            yield f"that {each.title} gives correct results ({reason})."
        elif on_gpu and not each.applies(steps.DEVICES):
            yield f"that {each.title} runs on a GPU: it is set up for the CPU."


@dataclass
class Coverage:
    """Of the frameworks, the application and the GPUs that are there."""

    checked: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    """This and `in_part` are worded to follow "Not proved:"."""
    in_part: list[str] = field(default_factory=list)


def coverage_of(diagnosis: Diagnosis) -> Coverage:
    facts = diagnosis.facts
    found = Coverage(missed=[*gaps_in(facts)])
    for each in facts.by_framework:
        if not each.framework or why_no_operations(each):
            continue
        if not each.imported:
            found.missed.append(f"that {each.title} works: it was not imported.")
            continue
        found.checked.append(each.title)
        if not each.get(steps.MATH_CPU):
            found.in_part.append(f"that {each.title} gives correct results: it was only imported.")
    if facts.subject not in (facts.title, "Python"):
        _cover_application(facts, found)
    elif not facts.framework and _ran_the_recipe(facts):
        found.checked.append("the recipe's checks")
    elif not facts.framework:
        found.missed.append(f"that any program works: envkit found no {all_titles()} to run.")
    if (facts.machine.gpus or facts.machine.driver_fault) and not diagnosis.gpu_proved:
        some = any(check.status == "passed" for check in gpu_runs(diagnosis.checks))
        ran = "not every framework" if some else "nothing"
        found.missed.append(f"that the GPU can be used: {ran} was run on it.")
    return found


def _ran_the_recipe(facts: Facts) -> bool:
    proofs = (steps.IMPORTS, steps.COMMANDS, steps.SCRIPT)
    return bool(facts.target.plan) and any(facts.get(step) for step in proofs)


def _cover_application(facts: Facts, found: Coverage) -> None:
    title = facts.subject
    is_the_recipes = title == facts.target.title or facts.target.smoke.workload == title.lower()
    if is_the_recipes and _ran_the_recipe(facts):
        found.checked.append(title)
    elif facts.get(steps.import_of(re.sub(r"\W", "_", title.lower()))) is not None:
        found.checked.append(title)
        found.in_part.append(f"that {title} runs a model: it was only imported.")
    else:
        found.missed.append(f"that {title} works: it was not started.")


def judge(facts: Facts) -> Report:
    from envkit.faults.suite import run_checks  # A dry run needs none of the checks.

    (checks, findings), target, python = run_checks(facts), facts.target, facts.get(steps.PYTHON)
    device = "gpu" if facts.applies(steps.DEVICES) else "cpu"
    as_found = Plan(device, facts.machine.platform, python.series if python else "")
    for name, build in facts.builds.items():
        as_found = as_found.with_framework(name, build.version)
    return Report(
        "passed" if none_failed(checks) else "failed",
        target.name,
        target.prefix,
        target.plan or as_found,
        facts.machine,
        checks,
        findings,
        gpu_proved=prove_a_gpu(checks),
        not_proved=(*gaps_in(facts), *(check.not_proved for check in checks if check.not_proved)),
        features=features_of(facts),
    )


def diagnosis_of(facts: Facts) -> Diagnosis:
    report = judge(facts)
    return Diagnosis(facts, report.checks, report.findings)
