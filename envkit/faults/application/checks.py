"""Judge the recipe's imports, commands and start command, and what its smoke script did."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from envkit.faults import cures
from envkit.faults.model import Rule, check, rules
from envkit.faults.outcome import Outcome, failed, passed, skipped, warned
from envkit.faults.packages.unmet import explained_imports
from envkit.faults.symptoms import diagnose, step_failure
from envkit.probe import steps
from envkit.probe.facts import Facts, Raised
from envkit.probe.steps import Step

CHANGED = "If this environment has passed before, `envkit doctor` looks for what has changed"
WELL_BELOW = 0.6
"""As a share of the baseline."""
IN_THE_SCRIPTS_ORDER = 1000
_FAULT_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")


@check(420, steps.IMPORTS, faults="import_failed", doing="importing the application")
def imports(facts: Facts) -> Outcome:
    """The modules that the recipe names can be imported."""
    found = facts[steps.IMPORTS]
    errors = [f"import {name}: {error}" for name, error in found.items() if error]
    if errors:
        cause = _advice(
            facts, "add the package that it lacks to the recipe, or correct smoke.imports"
        )
        first = errors[0].splitlines()[0][:240]
        summary = f"{facts.subject} will not start, because it fails at {first}"
        outcome = diagnose("\n".join(errors), "import_failed", summary, cause)
        if explained_imports(facts).issuperset(name for name in found if found[name]):
            return replace(outcome, fault="")
        return _without_repair(outcome)
    return passed(f"imported {', '.join(found)}")


@check(430, steps.COMMANDS, faults="command_failed", doing="running the commands")
def commands(facts: Facts) -> Outcome:
    """The commands that the recipe names exit with 0."""
    runs = facts[steps.COMMANDS]
    for run in runs:
        if run.code:
            summary = f"`{shlex.join(run.command)}` exited with {run.code}"
            last = run.output.strip().rpartition("\n")[2].strip()[:200]
            cause = _advice(
                facts,
                "correct the command in smoke.commands, or add what it needs to the recipe. A file "
                "beside the recipe is written as {recipe}/NAME",
            )
            summary += f": {last}" * bool(last)
            return _without_repair(diagnose(run.output, "command_failed", summary, cause))
    return passed(
        f"{len(runs)} command{'s' * (len(runs) != 1)} from the recipe ran",
        (shlex.join(run.command) for run in runs),
    )


@check(440, steps.START, faults="start_missing", doing="looking for the start command")
def start(facts: Facts) -> Outcome | None:
    """The program or module that the recipe's start command names is there. It is not started."""
    if not (found := facts.get(steps.START)):
        return None
    fix = "correct start.command in the recipe, or add the package that has it"
    fix = fix if cures.has_recipe(facts) else ""
    if found.relative:
        return skipped(f"the {found.name} depends on the folder that it is started in")
    if not found.path:
        return failed(
            "start_missing",
            f"{facts.subject} will not start, because the environment has no {found.name}",
            fix,
        )
    if found.borrowed:
        cause = f"the {found.name} is only in another environment"
        summary = f"{facts.subject} will not start here, because {cause}"
        return failed("start_missing", summary, fix, [found.path])
    return passed(f"the {found.name} is installed", [found.path])


def rules_for(facts: Facts) -> Iterator[Rule]:
    """envkit's own checks, and then one for each function of the script, in the file's order.

    One that has the name of one of envkit's own goes by `script_NAME`.
    """
    taken = {rule.id: rule for rule in rules()}
    yield from (rule for rule in rules() if rule.order != IN_THE_SCRIPTS_ORDER)
    for step in facts.activated:
        kind, _, name = step.partition(" ")
        if kind == "check":
            label, own = f"script_{name}" if name in taken else name, steps.check_of(name)
            yield Rule(
                label,
                partial(_answer, name),
                0,
                (own,),
                "",
                (),
                on_error=partial(_failure, label, own),
            )
        elif step == steps.THROUGHPUT.name:
            yield taken[step]
    if facts.get(steps.SCRIPT) and not facts.applies(steps.THROUGHPUT):
        yield replace(taken["throughput"], steps=(steps.SCRIPT,))


@check(
    450,
    steps.SCRIPT,
    faults="script_failed module_missing",
    on_error=lambda facts: _failure("script", steps.SCRIPT, facts),
)
def script(facts: Facts) -> Outcome | None:
    """The recipe's smoke script loads, and has a check or a workload. It is shown only if not."""
    if facts[steps.SCRIPT]:
        return None
    summary = f"{_name(facts)} has no function called check_NAME or workload, so it proves nothing"
    fix = "add one: docs/recipes.md has an example" if cures.has_recipe(facts) else ""
    return failed("script_failed", summary, fix)


def _answer(name: str, facts: Facts) -> Outcome | None:
    if not (answer := facts.get(steps.check_of(name))):
        return None
    outcome = replace(passed(answer.summary, answer.evidence), not_proved=answer.not_proved)
    if not answer.fault:
        return outcome
    fault = answer.fault if _FAULT_NAME.fullmatch(answer.fault) else f"{name}_warned"
    cause = f"see check_{name} in {_name(facts)}"
    return replace(outcome, status="warned", fault=fault, fix=answer.fix, likely_cause=cause)


@check(
    IN_THE_SCRIPTS_ORDER,
    steps.THROUGHPUT,
    faults="cpu_fallback throughput_below_floor throughput_regressed",
    on_error=lambda facts: _failure("throughput", steps.THROUGHPUT, facts),
)
def throughput(facts: Facts) -> Outcome | None:
    """The script's workload runs, on the GPU where there is one, and is fast enough."""
    if not (found := facts.get(steps.THROUGHPUT)):
        return _no_workload(facts)
    on_cpu = facts.get(steps.DEVICES) and not found.device.startswith("GPU")
    fix = f"have workload() in {_name(facts)} put its model on the GPU"
    fix = fix if cures.has_recipe(facts) else ""
    if on_cpu and found.device_is_certain:
        return failed("cpu_fallback", f"the model ran on {found.device}, not on the GPU", fix)
    speed = f"{_figure(found.frames_per_second)} frames a second on {found.device}"
    floor = facts.speed.floors.get("gpu" if facts.get(steps.DEVICES) else "cpu", 0)
    if found.frames_per_second < floor:
        fix = "try again on an idle machine; `envkit bench` measures it more closely"
        return failed("throughput_below_floor", f"{speed}; the recipe needs {floor:,g}", fix)
    if on_cpu:
        return warned("cpu_fallback", f"{speed}: it took none of {facts.title}'s GPU memory", fix)
    baseline = facts.speed.baselines.get(hardware(facts))
    evidence = [
        f"the fastest batches: {_figure(found.at_best)} frames a second, on {hardware(facts)}"
    ]
    evidence += [f"the baseline: {_figure(baseline)}"] if baseline else []
    if baseline and found.at_best < WELL_BELOW * baseline:
        summary = f"{speed}: {found.at_best / baseline:.0%} of this environment's earlier speed"
        fix = "look for other work on the machine, and for new packages or thread settings; "
        fix += "if the change is expected, run `envkit verify --new-baseline`"
        return warned("throughput_regressed", summary, fix, evidence)
    return passed(f"{speed} (batches of {found.batch})", evidence)


def _no_workload(facts: Facts) -> Outcome:
    summary = f"{_name(facts)} has no function called workload"
    if any(facts.speed.floors.values()):
        fix = "add one, or take min_fps out of the recipe" if cures.has_recipe(facts) else ""
        return failed("script_failed", summary, fix)
    return skipped(summary)


def hardware(facts: Facts) -> str:
    """What the workload was timed on. Only like hardware is compared."""
    devices, cores = facts.get(steps.DEVICES), facts[steps.THROUGHPUT].cores
    name = devices[0].name if devices else facts.machine.cpu or "a CPU"
    # The repair that turns oneDNN off for SLEAP slows the CPU, and that is no regression.
    slowed = not devices and facts.onednn is False and facts.get(steps.SLEAP_ONEDNN) is not None
    return f"{name} with {cores} cores{', without oneDNN' if slowed else ''}"


def _failure(name: str, step: Step[Any], facts: Facts) -> Outcome:
    fact, script = facts.activated[step.name], _name(facts)
    if not (raised := fact.raised):
        function = {"script": "its top level", "throughput": "workload"}.get(step.name)
        doing = f"running {function or step.name.replace(' ', '_')} of {script}"
        cause = _advice(
            facts,
            "if Python crashed, two compiled packages probably do not fit each other: "
            "pin versions in the recipe that are known to work together",
        )
        return replace(step_failure(fact, f"{name}_failed", doing), likely_cause=cause)
    message = raised.message.partition("\n")[0][:240]
    if raised.kind != "AssertionError" or not message:
        message = ": ".join(filter(None, [raised.kind, message]))
    fault = "module_missing" if raised.missing_module else f"{name}_failed"
    own_script = facts.target.smoke.script
    cause = _advice(facts, _likely_cause(raised, own_script) if own_script else "")
    outcome = _without_repair(diagnose(fact.error or "", fault, message, cause))
    own = raised.fault if _FAULT_NAME.fullmatch(raised.fault) else ""
    imports_said = filter(None, (facts.get(steps.IMPORTS) or {}).values())
    if not own and any(error.startswith(message) for error in imports_said):
        return replace(outcome, fault="")  # That check has the finding.
    # The script's own message is a finding of its own, whatever the other checks have found.
    symptom = not own and outcome.fault != fault
    return replace(
        outcome, fault=own or outcome.fault, fix=raised.fix or outcome.fix, symptom=symptom
    )


def _advice(facts: Facts, for_the_author: str) -> str:
    """Only the author of a recipe can be told to change it."""
    if for_the_author and cures.has_recipe(facts):
        return f"{for_the_author}. {CHANGED}"
    if facts.applies(
        steps.PACKAGES
    ):  # This is the diagnosis, so the usual cure is all that is left.
        return ""
    cause = "a package is probably missing, damaged, or of a version that does not fit the rest"
    return f"{cause}. {CHANGED}"


def _without_repair(outcome: Outcome) -> Outcome:
    """`--fix` installs a missing module only when a package or the lock asks for it."""
    lacking = outcome.fault == "module_missing"
    return replace(outcome, fix=outcome.likely_cause) if lacking else outcome


def _likely_cause(raised: Raised, script: str) -> str:
    where = raised.where or script
    if module := raised.missing_module.partition(".")[0]:
        return (
            f"add the package that has {raised.missing_module} under [packages] in the recipe, or "
            f"list {module}.py under smoke.files if it is a file of your own"
        )
    if raised.missing_file:
        return f"list {raised.missing_file} under smoke.files in the recipe, to have it copied"
    if raised.kind == "AssertionError" and raised.in_script:
        return (
            f"the application ran, and its answer is not the one expected at {where}. Pin a "
            "version in the recipe that gives that answer, or correct the script"
        )
    if raised.in_script:
        return f"the error arose in the script itself: correct {where}, for the versions installed"
    return (
        f"a package raised this when it was called at {where}. Check that call and the files that "
        "it reads, or pin a version in the recipe with which it works"
    )


def _name(facts: Facts) -> str:
    return facts.target.smoke.script or "envkit's smoke script"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
