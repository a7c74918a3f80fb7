"""What a cell asks of this host. Cells with equal keys share that step."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from envkit.machine.host import host_system
from envkit.machine.model import Machine
from envkit.recipe.model import Advice, StackLimits
from envkit.solve.lock import Lock, runs_on
from envkit.workflows.prepare import Chosen


@dataclass(frozen=True)
class Work:
    machine: Machine
    chosen: Chosen
    lock: Lock | None = None

    def solve(self) -> object:
        """All that a solve reads: the request, and any lock that it starts from."""
        asked = vars(self.chosen) | {"recipe": None, "plan": None, "request": None}
        return self.chosen.request.digest, self.machine.glibc, repr(asked)

    def files(self) -> object:
        return repr(self.lock and replace(self.lock, request="", glibc=None))

    def install(self) -> object:
        """Equal where the prefixes and their checks would be. The lock speaks for the packages."""
        recipe = replace(
            self.chosen.recipe,
            name="",
            path=Path(),
            description="",
            device="",
            platforms=(),
            stack=StackLimits(),
            packages={},
            advice=Advice(),
        )
        return self.files(), repr(recipe), replace(self.chosen.plan, reasons=(), warnings=())

    def why_not_here(self) -> str:
        assert self.lock
        host = host_system()
        if self.machine.platform != host.platform:
            return f"a {host.platform} host cannot install for {self.machine.platform}"
        if not runs_on(self.lock, host):
            return f"its lock needs glibc {self.lock.glibc}, and this host has {host.glibc}"
        return ""
