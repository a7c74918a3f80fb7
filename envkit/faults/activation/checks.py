from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from envkit.faults import cures
from envkit.faults.cuda.checks import cuda_libraries
from envkit.faults.model import check
from envkit.faults.outcome import RECREATE, Outcome, failed, passed, skipped, warned
from envkit.faults.symptoms import step_failure
from envkit.faults.xla.checks import libdevice, ptxas
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.steps import Step

_FLAG = "xla_gpu_cuda_data_dir"


@check(
    190,
    steps.HOOKS,
    faults="hooks_failed hooks_overwrite_xla_flags",
    doing="running the activation scripts",
)
def hooks(facts: Facts) -> Outcome:
    """The environment's activation scripts run, and add to XLA_FLAGS instead of overwriting it."""
    found = facts[steps.HOOKS]
    if facts.get(steps.MARKED) is not False:
        return passed(
            f"{len(found)} activation script{'s' * (len(found) > 1)} ran"
            if found
            else "there are no activation scripts",
            found,
        )
    lines = [f"{path}: {line}" for path, line in facts.hook_lines("XLA_FLAGS")]
    now, xla = facts.variables.get("XLA_FLAGS", ""), facts.get(steps.XLA)
    others = "".join([*lines, facts[steps.BEFORE].get("XLA_FLAGS", "")])
    had_one = _FLAG in others or any(path.endswith(("envkit.sh", "envkit.bat")) for path in found)
    evidence = [*lines, f"after activation, XLA_FLAGS={now}"]
    if had_one and _FLAG not in now and xla and not xla.libdevice.path:
        summary = (
            f"{facts.subject} will stop when it compiles for the GPU, because an activation script"
        )
        summary += " overwrites XLA_FLAGS, and so drops the flag that says where libdevice is"
        return failed("hooks_overwrite_xla_flags", summary, cures.repair_or(facts, ""), evidence)
    form = (
        'set "XLA_FLAGS=%XLA_FLAGS% --flag"'
        if facts.target.windows
        else 'export XLA_FLAGS="${XLA_FLAGS-} --flag"'
    )
    summary = (
        "flags that you set before activating will be lost, because an activation script "
        "overwrites XLA_FLAGS"
    )
    return warned(
        "hooks_overwrite_xla_flags",
        summary,
        f"edit the script so that it adds to XLA_FLAGS: `{form}`",
        evidence,
    )


@check(200, steps.STARTUP, faults="hooks_missing", doing="reading the activation")
def activation(facts: Facts) -> Outcome:
    """The activation scripts set every variable, with no help from Python's start-up file."""
    hooked = facts[steps.PYTHON].hooked
    supplied = facts.get(steps.STARTUP)
    if not hooked and supplied is None:
        summary = f"{facts.subject} will start without its settings, because neither envkit's"
        summary += " activation script nor its start-up file is in effect"
        return failed("hooks_missing", summary)
    if not hooked or supplied:
        what = f"does not set {', '.join(supplied or ())}" if hooked else "did not run"
        summary = "programs other than Python will lack the environment's settings, because"
        summary += f" the activation script {what}"
        fix = f"remove any other activation script that overwrites envkit's, or {RECREATE}"
        folder = facts.target.layout.hooks("activate")
        return warned("hooks_missing", summary, fix, [f"the activation scripts are in {folder}"])
    return passed("activating the environment sets the variables that it needs")


@check(310, steps.STARTUP, faults="unactivated_differs", each_framework=True)
def unactivated(facts: Facts) -> Outcome:
    """Python finds the same things when an IDE, Jupyter or cron starts it with no variables."""
    seconds = sum(fact.seconds for fact in facts.unactivated.values())
    return replace(_compare(facts, replace(facts, activated=facts.unactivated)), seconds=seconds)


def _compare(facts: Facts, bare: Facts) -> Outcome:
    if reason := bare.activated[steps.PYTHON.name].skipped:
        return skipped(reason)
    for name, fact in bare.activated.items():
        if fact.error is not None:
            if not facts.activated[name].known:
                return skipped("it fails with activation too")
            return step_failure(fact, "unactivated_differs", "starting with no activation")
    problems, shared = [], False
    compared: list[tuple[Step[Any], Callable[[Facts], Outcome]]] = [
        (steps.XLA, libdevice),
        (steps.XLA, ptxas),
        (steps.LIBRARIES, cuda_libraries),
    ]
    for step, judge in compared:
        if bare.get(step) and (outcome := judge(bare)).status == "failed":
            if facts.get(step) and judge(facts).status != "failed":
                problems.append(outcome.summary)
            else:
                shared = True
    if bare.get(steps.STARTUP) is None:
        problems.append("envkit's start-up file is not in site-packages")
    if problems:
        summary = f"{facts.subject} may fail in an IDE or Jupyter, which do not activate it"
        return failed("unactivated_differs", f"{summary}: {problems[0]}", evidence=problems)
    if shared:
        return skipped("it fails with activation too")
    return passed("Python finds the same files without activation, as in an IDE or Jupyter")
