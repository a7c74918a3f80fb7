from __future__ import annotations

from dataclasses import replace

from envkit.faults.cuda_libraries import cuda_libraries
from envkit.faults.libdevice import libdevice
from envkit.faults.outcome import Outcome, failed, passed, skipped
from envkit.faults.ptxas import ptxas
from envkit.faults.symptoms import step_failure
from envkit.probe.facts import Facts

_COMPARED = (("xla", libdevice), ("xla", ptxas), ("libraries", cuda_libraries))


def unactivated(facts: Facts) -> Outcome:
    """Python finds the same things when an IDE, Jupyter or cron starts it with no variables."""
    seconds = sum(fact.seconds for fact in facts.unactivated.values())
    return replace(_compare(facts, replace(facts, activated=facts.unactivated)), seconds=seconds)


def _compare(facts: Facts, bare: Facts) -> Outcome:
    if reason := bare.activated["python"].skipped:
        return skipped(reason)
    for step, fact in bare.activated.items():
        if fact.error is not None:
            if not facts.activated[step].known:
                return skipped("it fails with activation too")
            return step_failure(fact, "unactivated_differs", "starting with no activation")
    problems, shared = [], False
    for step, check in _COMPARED:
        if bare.get(step) and (outcome := check(bare)).status == "failed":
            if facts.get(step) and check(facts).status != "failed":
                problems.append(outcome.summary)
            else:
                shared = True
    if bare.get("startup") is None:
        problems.append("envkit's start-up file is not in site-packages")
    if problems:
        return failed(
            "unactivated_differs", f"with no activation, {problems[0]}", evidence=problems
        )
    if shared:
        return skipped("it fails with activation too")
    return passed("the same with no activation, as in an IDE or Jupyter")
