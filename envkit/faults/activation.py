from __future__ import annotations

from envkit.faults.outcome import RECREATE, Outcome, failed, passed, warned
from envkit.probe.facts import Facts


def activation(facts: Facts) -> Outcome:
    """The hooks set everything by themselves, with no help from Python's start-up file."""
    hooked = facts.get("python")["hooked"]
    supplied = facts.get("startup")
    if not hooked and supplied is None:
        summary = "neither envkit's activation hook nor its start-up file is in effect"
        return failed("hooks_missing", summary)
    if not hooked or supplied:
        what = f"does not set {', '.join(supplied)}" if hooked else "did not run"
        summary = f"the activation hook {what}; Python's start-up file covers for it"
        fix = f"remove any other hook that overwrites envkit's, or {RECREATE}"
        folder = facts.target.layout.hooks("activate")
        return warned("hooks_missing", summary, fix, [f"the hooks are in {folder}"])
    return passed("the hooks set the environment's variables")
