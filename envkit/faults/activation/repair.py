from __future__ import annotations

from collections.abc import Iterator, Sequence

from envkit.faults.model import Repair, found_by, repair
from envkit.faults.outcome import Finding
from envkit.probe.facts import Facts
from envkit.repair.hooks import stage_hooks


@repair(30, "hooks_missing")
def write_them_again(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    if found := found_by(findings, "activation", "unactivated"):
        yield Repair(
            "write the activation scripts again", found, lambda s, _: stage_hooks(s, facts)
        )
