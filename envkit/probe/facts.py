"""What the probe learned. Checks read these alone, so they can also run from a stored report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from envkit.environment.speed import Speed
from envkit.environment.target import Target
from envkit.machine.model import Machine
from envkit.probe.frameworks import SCRIPTS
from envkit.stack.frameworks import Framework, framework_of

SWITCHED_OFF = "switched off"
"""Why a step of a section that the user left out was skipped. Stored reports hold it."""


@dataclass(frozen=True)
class Fact:
    """One step's result: a value, or the error or crash that came in its place."""

    value: Any = None
    error: str | None = None
    ending: str | None = None
    """How the process ended, when it ended during this step."""
    seconds: float = 0.0
    skipped: str | None = None
    """Why the step was not tried."""
    section: str = ""

    @property
    def known(self) -> bool:
        return self.error is None and self.skipped is None


@dataclass(frozen=True)
class Facts:
    target: Target
    machine: Machine
    activated: Mapping[str, Fact]
    """By step. One is absent when it does not apply to the environment."""
    unactivated: Mapping[str, Fact] = field(default_factory=dict)
    require_gpu: bool = False
    speed: Speed = field(default_factory=Speed)

    @property
    def framework(self) -> Framework:
        return framework_of(self.target.plan)

    @property
    def build(self) -> Any:
        """What the framework was built against. `get("build")` is always TensorFlow's."""
        return self.get(SCRIPTS[self.framework.name].build_step)

    @property
    def imported(self) -> Any:
        """What the framework said of itself, once it was imported."""
        return self.get(self.framework.name)

    @property
    def onednn(self) -> bool | None:
        """Whether oneDNN does the CPU's work. PyTorch says so on import, as do older reports."""
        seen: bool | None = self.get("onednn")
        return (self.imported or {}).get("onednn") if seen is None else seen

    def failed(self, step: str) -> bool:
        return step in self.activated and self.activated[step].error is not None

    def get(self, step: str) -> Any:
        """The step's value; None if it failed, was skipped or does not apply."""
        fact = self.activated.get(step)
        return fact.value if fact and fact.known else None
