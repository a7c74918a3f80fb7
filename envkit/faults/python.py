from __future__ import annotations

from envkit.faults.cures import set_variable
from envkit.faults.outcome import Outcome, failed, passed
from envkit.probe.facts import Facts


def python(facts: Facts) -> Outcome:
    """The environment's own Python starts, and is the planned one."""
    found, plan = facts.get("python"), facts.target.plan
    if not found["owned"]:
        summary = f"Python takes its library from {found['prefix']}"
        return failed("python_broken", summary, f"run {set_variable(facts, 'PYTHONHOME', None)}")
    if plan and not found["version"].startswith(plan.python + "."):
        summary = f"Python is {found['version']}, not the planned {plan.python}"
        return failed("python_broken", summary)
    return passed(f"Python {found['version']}", [str(facts.target.layout.python)])
