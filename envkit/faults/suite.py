"""Run the checks that apply to an environment, and plan and judge its repairs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from envkit.faults.application.checks import rules_for
from envkit.faults.cures import usual_cure
from envkit.faults.gpu.checks import still_compiling, without_gpu
from envkit.faults.model import Repair, Rule, planners, rules
from envkit.faults.outcome import SEVERITIES, Check, Finding, Outcome, further_id, skipped
from envkit.faults.python.follow_on import unless_explained
from envkit.faults.symptoms import step_failure
from envkit.probe import steps
from envkit.probe.facts import Facts

Verdict = Literal["kept", "unproved", "rolled back", "not applied"]
_BADNESS = {"passed": 0, "warned": 1, "failed": 2}
Found = dict[tuple[str, str], Finding]


def run_checks(facts: Facts) -> tuple[tuple[Check, ...], tuple[Finding, ...]]:
    """The environment's and its first framework's, and then those of each further framework."""
    findings: Found = {}
    on_gpu = any(each.applies(steps.DEVICES) for each in facts.by_framework)

    def demanding(each: Facts) -> Facts:
        """Beside a framework that is set up for the GPU, another may be meant for the CPU."""
        excused = on_gpu and not each.applies(steps.DEVICES)
        return replace(each, require_gpu=False) if excused else each

    checks = [*_run(rules_for(facts), demanding(facts), findings)]
    for name in facts.others:
        checks += _run(_rules_of(name, facts), demanding(facts.about(name)), findings, name)
    order, last = [*SEVERITIES.values()], {rule.id for rule in rules() if rule.warns_last}

    def rank(finding: Finding) -> tuple[int, bool]:
        minor = finding.severity == "warning" and finding.check in last
        return order.index(finding.severity), minor

    return tuple(checks), tuple(sorted(findings.values(), key=rank))


def _rules_of(framework: str, facts: Facts) -> Iterator[Rule]:
    """For a further framework. What is about the environment has been checked once already."""
    own = facts.others[framework].activated.keys() - {steps.STARTUP.name}
    for rule in rules_for(facts.about(framework)):
        timing = rule.id == steps.THROUGHPUT.name  # The application has one speed.
        if not timing and (rule.each_framework or any(step.name in own for step in rule.steps)):
            yield rule


def _run(
    wanted: Iterable[Rule], facts: Facts, findings: Found, further: str = ""
) -> Iterator[Check]:
    """It adds to `findings`. `further` is the framework's name, unless that is the first."""
    timed = {step.name for step in steps.SHARED if further}
    for rule in wanted:
        if not (outcome := _outcome(rule, facts)):
            continue
        outcome = unless_explained(rule, outcome, facts)
        if rule.on_gpu and not further and outcome.fault in _optional(findings.values(), facts):
            outcome = replace(outcome, status="warned")
        step, name = rule.steps[0].name, further_id(further, rule.id) if further else rule.id
        untimed = facts.activated[step].seconds if step in facts.activated.keys() - timed else 0.0
        timed.add(step)
        seconds, said = round(outcome.seconds or untimed, 3), (outcome.summary, outcome.evidence)
        yield Check(name, outcome.status, *said, seconds, outcome.not_proved)
        errors = {finding.fault for finding in findings.values() if finding.severity == "error"}
        known = errors if outcome.status == "failed" else {fault for fault, _ in findings}
        if outcome.fault and not (outcome.symptom and outcome.fault in known):
            fix = outcome.fix or usual_cure(outcome.fault, facts, _last_resort(outcome, errors))
            whose = f"{facts.title}: " if further and facts.title not in outcome.summary else ""
            severity = SEVERITIES[outcome.status]
            finding = Finding(outcome.fault, severity, whose + outcome.summary, fix, name)
            findings.setdefault((outcome.fault, outcome.summary), finding)


def _last_resort(outcome: Outcome, earlier: set[str]) -> str:
    if "ulimit_too_low" in earlier:
        return "raise that limit first"
    if earlier and outcome.likely_cause:
        return f"fix the errors above first. If it still fails: {outcome.likely_cause}"
    return outcome.likely_cause


def _optional(findings: Iterable[Finding], facts: Facts) -> set[str]:
    """What an older TensorFlow does without, though the probe's own jit_compile needs it."""
    tools = [f for f in findings if f.check in ("libdevice", "ptxas") and not facts.target.plan]
    return {finding.fault for finding in tools if finding.severity == "warning"}


def _outcome(rule: Rule, facts: Facts) -> Outcome | None:
    fact = next((facts.activated[step.name] for step in rule.steps if facts.applies(step)), None)
    if fact is None:
        demanded = rule.id == "gpu" and facts.require_gpu
        return without_gpu(facts, "this is a CPU build") if demanded else None
    if fact.skipped:
        outcome = without_gpu(facts, fact.skipped) if rule.on_gpu else skipped(fact.skipped)
        gap = f"what the check {rule.id} looks at ({fact.skipped})."
        return replace(outcome, not_proved=gap) if fact.raised else outcome
    if fact.error is None:
        return rule.function(facts)
    uses_gpu = rule.on_gpu or fact.section in ("compute", "application")
    if fact.timed_out and uses_gpu and (waiting := still_compiling(facts, rule)):
        return waiting
    if rule.on_error:
        return rule.on_error(facts)
    if rule.doing:
        return step_failure(fact, f"{rule.id}_failed", rule.doing)
    return skipped("an earlier check failed")


def plan_repairs(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    left = [finding for finding in findings if finding.severity != "info"]
    for planner in planners():
        for repair in planner(facts, left):
            left = [finding for finding in left if finding.check not in repair.also_mends]
            yield repair


def judge_repair(
    repair: Repair, before: Sequence[Check], after: Sequence[Check], findings: Sequence[Finding]
) -> tuple[Verdict, str]:
    """A repair stays if its own checks pass, or cannot run here, and no other has got worse."""
    then, now = ({check.id: check for check in checks} for checks in (before, after))
    for name, earlier in then.items():
        later = now.get(name, earlier)
        lost = earlier.status in ("passed", "warned") and later.status == "skipped"
        lost = lost and name not in repair.gives_up
        # A check that could not run before has only come to light.
        if lost or _BADNESS.get(later.status, 0) > _BADNESS.get(earlier.status, 2):
            return "rolled back", f"the {name} check got worse: {later.summary}"
    own = {*(finding.check for finding in repair.cures), *repair.proved_by}
    left = [f for f in findings if f.check in own and f.severity != "info"]
    for finding in left:
        if not repair.leaves_some or finding in repair.cures:
            return "rolled back", f"the {finding.check} check does not pass: {finding.summary}"
    if unrun := [
        now[name] for name in sorted(own) if name in now and now[name].status == "skipped"
    ]:
        return "unproved", f"the {unrun[0].id} check cannot run here: {unrun[0].summary}"
    if left:
        return "kept", "it mends a part of what was found"
    return "kept", f"{' and '.join(sorted(own & now.keys()))}: passed"
