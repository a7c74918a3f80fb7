"""What `create` and `verify` return."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envkit.checks.outcome import Check, Finding
from envkit.environment.additions import Additions
from envkit.machine.model import Machine
from envkit.probe.facts import Facts
from envkit.resolve.plan import Plan


@dataclass(frozen=True)
class Download:
    bytes: int
    """With an empty cache."""
    conda_packages: int
    pypi_packages: int
    source: Literal["shipped lock", "fresh solve", "lock file", "pack"]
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
    trials = facts.get("channels_first")
    works = all(trial["problem"] is None for trial in trials) if trials else None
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

    @property
    def passed(self) -> bool:
        return self.status == "passed"
