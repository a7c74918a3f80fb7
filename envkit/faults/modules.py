from __future__ import annotations

from dataclasses import replace

from envkit.faults.outcome import Outcome, passed, skipped
from envkit.faults.symptoms import step_failure
from envkit.probe.facts import Facts


def modules(facts: Facts) -> Outcome | None:
    """The scientific packages that are installed import after TensorFlow, each with no crash."""
    tried = {step[7:]: fact for step, fact in facts.activated.items() if step.startswith("import ")}
    if not tried:
        return None
    seconds, first = sum(fact.seconds for fact in tried.values()), next(iter(tried.values()))
    outcome = skipped(first.skipped) if first.skipped else passed(", ".join(tried))
    if broken := [name for name, fact in tried.items() if fact.error is not None]:
        outcome = step_failure(tried[broken[0]], "import_failed", f"importing {broken[0]}")
        others = [f"These fail too: {', '.join(broken[1:])}"] if broken[1:] else []
        outcome = replace(outcome, evidence=(*outcome.evidence, *others))
    return replace(outcome, seconds=seconds)
