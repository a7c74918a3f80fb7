"""Collect the facts that prove one of envkit's own environments."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from envkit.activation.launch import under_hooks
from envkit.environment.target import Target
from envkit.machine.model import Machine
from envkit.probe.facts import SWITCHED_OFF, Fact, Facts
from envkit.probe.frameworks import SCRIPTS
from envkit.probe.runner import run_steps
from envkit.probe.steps import (
    BYTECODE,
    COMMANDS,
    OUTSIDE,
    PYTHON,
    activated_steps,
    unactivated_steps,
)
from envkit.progress import Progress
from envkit.stack.frameworks import framework_of, planned_range
from envkit.system import files
from envkit.system.ulimits import limits_in_force

# Every CUDA from 10 to 13 supports Turing.
_COMMON_GPU = "7.5"
_NEED_NO_FRAMEWORK = ("xla", "kernels")


def gather_facts(
    target: Target, machine: Machine, progress: Progress, off: Collection[str] = ()
) -> Facts:
    """`off` names the sections to leave out.

    One start of the framework serves all that needs it. The rest runs beside it.
    """
    plan = target.plan
    assert plan
    job = job_for(target, off)
    job |= {"libraries": plan.libraries, "capabilities": capabilities(target, machine)}
    framework = framework_of(plan) if plan.framework else None
    steps = activated_steps(framework, gpu=bool(plan.cuda), smoke=target.smoke, ours=True)
    steps.append(OUTSIDE)
    launch, stop = partial(under_hooks, target.layout), threading.Event()
    aside = [step for step in steps if step.name in _NEED_NO_FRAMEWORK]

    def on_the_side(done: Path) -> tuple[dict[str, Fact], dict[str, Fact]]:
        try:
            found = (
                run_steps([PYTHON, *aside], job, launch, Progress(), off, stop=stop)
                if aside
                else {}
            )
            return found, unactivated_facts(target, job, Progress(), off, stop)
        finally:
            done.touch()

    with files.scratch_folder() as scratch, ThreadPoolExecutor(1) as pool:
        try:
            side = pool.submit(on_the_side, scratch / "done")
            rest = [step for step in steps if step not in aside]
            main = run_steps(rest, job | {"quiet": str(scratch / "done")}, launch, progress, off)
            found, unactivated = side.result()
        finally:
            stop.set()
    activated = {step.name: (found | main)[step.name] for step in steps}
    return Facts(target, machine, activated | {"ulimits": Fact(limits_in_force())}, unactivated)


def recheck(target: Target, bytecode: Sequence[str]) -> dict[str, Fact]:
    """Read these files of bytecode, and run the recipe's commands."""
    job = job_for(target, ()) | {"bytecode": bytecode}
    launch = partial(under_hooks, target.layout)
    return run_steps([PYTHON, BYTECODE, COMMANDS], job, launch, Progress(), ())


def job_for(target: Target, off: Collection[str]) -> dict[str, Any]:
    return {
        "prefix": str(target.prefix),
        "python": str(target.layout.python),
        "scripts": SCRIPTS[framework_of(target.plan).name].prefix,
        "deep": "toolchain" not in off,
        "imports": target.smoke.imports,
        "commands": target.smoke.commands,
        "start": target.start,
    }


def capabilities(target: Target, machine: Machine) -> Sequence[str]:
    """Those of the machine's GPUs, or else the ends of the range that the environment promises."""
    known = [*dict.fromkeys(gpu.compute_capability for gpu in machine.visible_gpus)]
    plan = target.plan
    return known or (planned_range(plan) if plan else [_COMMON_GPU])


def unactivated_facts(
    target: Target,
    job: dict[str, Any],
    progress: Progress,
    off: Collection[str],
    stop: threading.Event | None = None,
) -> dict[str, Fact]:
    if not target.plan or "unactivated" in off:
        return {"python": Fact(skipped=SWITCHED_OFF)}
    progress.step("Checking a start with no activation")
    steps = unactivated_steps(framework_of(target.plan), gpu=bool(target.plan.cuda))
    return run_steps(steps, job | {"deep": False}, _bare, Progress(), off, stop=stop)


def _bare(command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """As cron starts a program. Windows cannot start one without SYSTEMROOT."""
    python, *rest = command
    return [python, "-B", *rest], {k: os.environ[k] for k in ("SYSTEMROOT",) if k in os.environ}
