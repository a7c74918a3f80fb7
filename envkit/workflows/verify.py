"""Prove an environment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import replace

from envkit.environment.find import StrPath, find_prefix, require_ours
from envkit.environment.record import FROM_REPORT, Environment, read_record, read_record_as_written
from envkit.environment.speed import Speed, write_speed
from envkit.environment.target import target_of
from envkit.errors import InputError
from envkit.faults.application.checks import hardware
from envkit.faults.outcome import gpu_runs
from envkit.machine.detect import detect_machine
from envkit.machine.model import Machine
from envkit.probe import steps
from envkit.probe.gather import gather_facts
from envkit.probe.steps import parse_sections
from envkit.progress import Progress
from envkit.report import Report, judge
from envkit.system import process, ulimits
from envkit.views.terminal import command_line
from envkit.workflows.guard import translate_errors
from envkit.workflows.last_checks import remember
from envkit.workflows.locate import locate, steady


@translate_errors()
def verify(
    name: str | None = None,
    *,
    prefix: StrPath | None = None,
    machine: Machine | None = None,
    require_gpu: bool = False,
    skip: Iterable[str] = (),
    new_baseline: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Run every check on an environment that envkit made; by default, on the active one.

    `skip` names sections to leave out. `new_baseline` takes today's throughput as the usual one.
    """
    off = parse_sections(skip)
    found = locate(name, prefix)
    with steady(found):
        require_ours(found, "`envkit doctor` checks any environment")
        environment = read_record_as_written(found)
        require_plan(environment, found)
        environment = replace(environment, prefix=found)
        machine = machine or detect_machine()
        options = {"require_gpu": require_gpu, "new_baseline": new_baseline}
        report, _ = prove(environment, machine, progress or Progress(), off, **options)
        if off and report.passed:  # A part of the checks cannot clear an environment.
            return report
        if any(finding.fault == ulimits.FAULT for finding in report.findings):
            return report  # The fault is this shell's.
        with contextlib.suppress(OSError):  # A shared environment may be read-only.
            if read_record(found) == environment:  # Not every file system has shared locks.
                remember(environment, report)
    return report


def prove(
    environment: Environment,
    machine: Machine,
    progress: Progress,
    off: tuple[str, ...] = (),
    *,
    require_gpu: bool,
    new_baseline: bool = False,
) -> tuple[Report, tuple[str, ...]]:
    """Also returns the files and folders outside the prefix that the checks have used."""
    facts = replace(
        gather_facts(target_of(environment), machine, progress, off), require_gpu=require_gpu
    )
    stored = facts.speed
    facts = replace(facts, speed=Speed(stored.floors)) if new_baseline else facts
    report, selector = judge(facts), _selector(environment)
    checks = {check.id: check for check in report.checks}
    timing = facts.get(steps.THROUGHPUT)
    if (
        timing
        and checks["throughput"].status == "passed"
        and hardware(facts) not in facts.speed.baselines
    ):
        baselines = {**stored.baselines, hardware(facts): timing.at_best}
        with contextlib.suppress(OSError):
            write_speed(environment.prefix, replace(stored, baselines=baselines))
    gaps, smoke = report.not_proved, environment.smoke
    if not (facts.builds or facts.framework or smoke.imports or smoke.commands or smoke.script):
        gaps += ("that its packages work: only Python was started, and none of them was imported.",)
    if gpu := next((run for run in gpu_runs(report.checks) if run.status == "skipped"), None):
        command = command_line([*process.own_command(), "verify", *selector, "--require-gpu"])
        gaps = (f"that it runs on a GPU ({gpu.summary}). On one, run: {command}", *gaps)
    start = (*process.own_command(), "run", *selector, "--", *environment.start.command)
    report = replace(report, not_proved=gaps, start=start, switched_off=off)
    return report, facts.get(steps.OUTSIDE) or ()


def require_plan(environment: Environment, found: StrPath) -> None:
    if environment.state == "incomplete":
        advice = "wait for the create that is running, or create it again"
        raise InputError(f"{found} is not completely installed", fault="incomplete", next=advice)
    if environment.recipe == FROM_REPORT:
        advice = "`envkit doctor` checks it"
        raise InputError(
            f"{found} is a copy from a report, and has no plan", fault="not_ours", next=advice
        )
    if environment.prefix.resolve() != found:
        raise InputError(
            f"{found} was made in {environment.prefix}, and an environment cannot be moved",
            fault="moved",
            next="move it back, or create it again here",
        )


def _selector(environment: Environment) -> tuple[str, str]:
    with contextlib.suppress(InputError):
        if find_prefix(environment.name, None, or_active=False) == environment.prefix:
            return "-n", environment.name
    return "-p", str(environment.prefix)
