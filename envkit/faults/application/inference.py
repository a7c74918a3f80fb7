from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, passed
from envkit.probe.facts import Facts

TOLERANCE = 1.5
"""Pixels. A peak on the grid is up to 0.71 from the planted point, and a tie adds one step."""


def inference(facts: Facts) -> Outcome:
    """The workload's model finds the peaks where they were planted."""
    found = facts.get("inference")
    evidence = [f"{name}: within {miss:.2f} px" for name, miss in found["misses"].items()]
    for name, miss in found["misses"].items():
        if miss > TOLERANCE:
            summary = f"{name} missed a planted peak by {miss:.1f} px"
            return failed("wrong_results", summary, evidence=evidence)
    worst = max(found["misses"].values())
    summary = f"{found['model']} found {found['peaks']} planted peaks within {worst:.1f} px"
    return passed(summary, evidence)
