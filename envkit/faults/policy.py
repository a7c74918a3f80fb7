"""How strict to be with an environment that envkit did not make."""

from __future__ import annotations

from dataclasses import replace

from envkit.faults.outcome import Outcome
from envkit.machine.model import numbers
from envkit.probe.facts import Facts


def needed_from(release: str, facts: Facts, failure: Outcome) -> Outcome:
    """Only a warning, if the environment's TensorFlow is older and does without in ordinary use."""
    build = facts.get("build")
    if facts.target.plan or not build or numbers(build["version"]) >= numbers(release):
        return failure
    summary = f"{failure.summary} (TensorFlow {build['version']} needs it only for jit_compile)"
    return replace(failure, status="warned", summary=summary)
