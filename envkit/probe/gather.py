"""Collect the facts that prove one of envkit's own environments."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from envkit.activation.launch import under_hooks
from envkit.environment.speed import read_speed
from envkit.environment.target import Target
from envkit.frameworks.model import Framework, frameworks
from envkit.machine.detect import detect_machine, only_free_gpus, with_load
from envkit.machine.host import nvidia_cards
from envkit.machine.model import Machine
from envkit.probe import steps
from envkit.probe.facts import SWITCHED_OFF, Fact, Facts, Further
from envkit.probe.found import (
    FIRST_LOOK,
    further_frameworks,
    is_for_a_gpu,
    libraries_to_load,
    why_no_operations,
    with_found_frameworks,
)
from envkit.probe.rehearsing import is_wanted, recording_job, rehearsal_steps, rehearse, replays
from envkit.probe.runner import Launch, run_steps
from envkit.progress import Progress
from envkit.recipe.model import Smoke
from envkit.recipe.workloads import SCRIPT, shipped_files
from envkit.stack.plan import Plan
from envkit.stack.tables import compiles_ptx, gpu_range, planned
from envkit.system import files
from envkit.system.ulimits import limits_in_force

# Every CUDA from 10 to 13 supports Turing.
_COMMON_GPU = "7.5"
_WITH_PTX = 4 * 3600
"""Seconds for one step. TensorFlow warns that compiling its PTX can take 30 minutes or more."""
_BY_CARD = (steps.XLA, steps.KERNELS)
"""They import nothing, and their answers depend on the cards."""
_OTHER_WORK_DONE: ContextVar[threading.Event | None] = ContextVar("other work", default=None)
_OTHER_WORK_SECONDS = 50


@contextlib.contextmanager
def beside_other_work(done: threading.Event) -> Iterator[None]:
    """Until the work is done, checks in this block start the framework once, and time nothing.

    Two starts at once would each compile all the bytecode that is still missing.
    """
    token = _OTHER_WORK_DONE.set(done)
    try:
        yield
    finally:
        _OTHER_WORK_DONE.reset(token)


def gather_facts(
    target: Target,
    machine: Machine,
    progress: Progress,
    off: Collection[str] = (),
    recording: Path | None = None,
) -> Facts:
    """`off` names the sections to leave out. `recording` is a folder that keeps the smoke script's
    operations for `gather_again`.

    One start of the framework serves all that needs it. The rest runs beside it.
    """
    launch, stop = partial(under_hooks, target.layout), threading.Event()
    seen = run_steps(FIRST_LOOK, job_for(target, None, off), launch, progress, off)
    facts = with_found_frameworks(Facts(target, machine, seen, speed=read_speed(target.prefix)))
    target, framework, gpu = facts.target, facts.target.planned_framework, is_for_a_gpu(facts)
    assert target.plan
    if any(plan.device == "gpu" for plan in target.plan.parts):
        facts = replace(facts, machine=with_load(machine))
    job = {**job_for(target, framework, off), **gpu_job(facts)}
    wanted = [steps.PYTHON, *(steps.loading(framework, toolchain=gpu) if framework else ())]
    wanted += [
        steps.STARTUP,
        steps.START,
        *(steps.computing(framework, gpu=gpu) if framework else ()),
    ]
    wanted += [*steps.application(framework, target.smoke, script_functions(job)), steps.OUTSIDE]
    aside = [step for step in wanted if step in _BY_CARD]
    rehearsal = rehearsal_steps(framework, facts.machine, job) if framework and gpu else []
    known = {**seen, **beyond_reach(facts, wanted)}
    other_work = _OTHER_WORK_DONE.get()

    def on_the_side(quiet: Path) -> tuple[dict[str, Fact], dict[str, Fact]]:
        try:
            first = [steps.PYTHON, *aside] if aside else []
            found = run_steps(first, job, launch, Progress(), off, known, stop)
            _wait_for(other_work, stop)
            unactivated = unactivated_facts(target, job, Progress(), off, stop)
            found.update(rehearse(rehearsal, facts.version, job, launch, off, stop))
            return found, unactivated
        finally:
            quiet.touch()

    with files.scratch_folder() as scratch, ThreadPoolExecutor(1) as pool:
        # The timing waits until nothing runs beside it, and the replay until the script has ended.
        quiet, ended = scratch / "quiet", scratch / "ended"
        waits: dict[str, Any] = {steps.THROUGHPUT.name: {"until": str(quiet), "seconds": 60}}
        for step in replays(rehearsal):
            waits[step.name] = {"until": str(ended), "saying": str(quiet)}
        job.update(recording_job(rehearsal, off, recording or scratch), waits=waits)
        try:
            side = pool.submit(on_the_side, quiet)
            rest = [step for step in wanted if step not in aside]
            main = run_steps(rest, job, launch, progress, off, known)
            main.update(remaining_checks(rest, main, job, launch, progress))
            ended.touch()
            if is_wanted(rehearsal, off):
                progress.step(steps.REHEARSAL.doing)
            found, unactivated = side.result()
        finally:
            stop.set()
    learned = {**seen, **found, **main}
    activated = {**{step.name: learned[step.name] for step in wanted}, **learned}
    activated[steps.ULIMITS.name] = Fact(limits_in_force())
    facts = replace(facts, activated=activated, unactivated=unactivated)
    return with_further_frameworks(facts, {}, launch, progress, off, recording)


def _wait_for(work: threading.Event | None, stop: threading.Event) -> None:
    end = time.monotonic() + _OTHER_WORK_SECONDS
    while work and not work.wait(0.02) and not stop.is_set() and time.monotonic() < end:
        pass


def with_further_frameworks(
    facts: Facts,
    extra: Mapping[str, Any],
    launch: Launch,
    progress: Progress,
    off: Collection[str],
    recording: Path | None = None,
) -> Facts:
    """Each may bring a CUDA of its own, so they share no process. `extra` is added to the job."""
    others = {}
    for framework in further_frameworks(facts):
        alone = facts.about(framework.name)
        target, gpu = alone.target, is_for_a_gpu(alone)
        job = {**extra, **job_for(target, framework, off), **gpu_job(alone)}
        wanted = [*steps.loading(framework, toolchain=gpu), *steps.computing(framework, gpu=gpu)]
        wanted += steps.application(framework, target.smoke, ["check_inference"])
        wanted += [steps.LIBRARY_FILES] * (gpu and facts.applies(steps.PACKAGES))
        wanted += [steps.STARTUP] * bool(target.plan)
        rehearsal = rehearsal_steps(framework, facts.machine, job) if gpu else []
        known = {**alone.activated, **beyond_reach(alone, wanted)}
        with files.scratch_folder() as scratch:
            job.update(recording_job(rehearsal, off, recording or scratch))
            found = run_steps(wanted, job, launch, progress, off, known)
            if is_wanted(rehearsal, off):
                progress.step(f"{steps.REHEARSAL.doing} with {framework.title}")
            found.update(rehearse(rehearsal, alone.version, job, launch, off))
        others[framework.name] = Further(found, unactivated_facts(target, job, progress, off))
    return replace(facts, others=others)


def beyond_reach(facts: Facts, wanted: steps.Steps) -> dict[str, Fact]:
    """The steps that cannot run on this build, each skipped with the reason."""
    own = [step for step in wanted if step.section == "compute"]
    if facts.target.smoke.workload == "convnet" or not facts.target.plan:
        own += [step for step in wanted if step.name == steps.SCRIPT.name]
    reason = why_no_operations(facts)
    return {step.name: Fact(skipped=reason) for step in own} if reason else {}


def gather_again(facts: Facts, machine: Machine, recording: Path) -> Facts:
    """For another machine that is described: only what depends on its cards is probed again.

    `recording` holds the operations that `gather_facts` has left there.
    """
    facts, launch = replace(facts, machine=machine), partial(under_hooks, facts.target.layout)

    def again(alone: Facts, before: Mapping[str, Fact]) -> Mapping[str, Fact]:
        if not alone.framework or not is_for_a_gpu(alone):
            return before
        job = {**job_for(alone.target, alone.framework, ()), **gpu_job(alone)}
        job["recording"] = str(recording)
        wanted = [*filter(alone.applies, _BY_CARD)]
        found = run_steps(wanted, job, launch, Progress(), ())
        rehearsal = rehearsal_steps(alone.framework, machine, job)
        found.update(rehearse(rehearsal, alone.version, job, launch, ()))
        kept = {name: fact for name, fact in before.items() if fact.section != "rehearsal"}
        return {**kept, **found}

    others = {
        name: replace(own, activated=again(facts.about(name), own.activated))
        for name, own in facts.others.items()
    }
    return replace(facts, activated=again(facts, facts.activated), others=others)


def recheck(target: Target, bytecode: Sequence[str]) -> dict[str, Fact]:
    """Read these files of bytecode, and run the recipe's commands."""
    job = {**job_for(target, None, ()), "bytecode": bytecode}
    launch = partial(under_hooks, target.layout)
    return run_steps([steps.PYTHON, steps.BYTECODE, steps.COMMANDS], job, launch, Progress(), ())


def job_for(target: Target, framework: Framework | None, off: Collection[str]) -> dict[str, Any]:
    return {
        "prefix": str(target.prefix),
        "python": str(target.layout.python),
        "deep": "toolchain" not in off,
        "imports": target.smoke.imports,
        "commands": target.smoke.commands,
        "start": target.start,
        **script_job(target, framework, target.smoke.workload),
    }


def gpu_job(facts: Facts) -> dict[str, Any]:
    plan, machine = facts.target.plan_from_tables, facts.machine
    # Where another machine is described, the framework still opens the cards of this one.
    here = with_load(detect_machine()) if machine.described and nvidia_cards() else machine
    job: dict[str, Any] = {
        "capabilities": _capabilities(plan, machine),
        "free_gpus": (here.visible_devices, only_free_gpus(here)),
        "owns_cuda": bool(facts.target.plan),
        "libraries": libraries_to_load(facts),
    }
    return {**job, "longest_step": _WITH_PTX} if compiles_ptx(plan, machine) else job


def script_job(target: Target, framework: Framework | None, workload: str) -> dict[str, Any]:
    """The shipped script that `workload` names for this framework, or else the recipe's own."""
    folder, shipped = target.layout.smoke, shipped_files(workload, framework)
    own = {inner: folder / inner for inner, _ in files.walk(folder)} if folder.is_dir() else {}
    return {
        "framework": framework and framework.name,
        "script": SCRIPT if shipped else target.smoke.script,
        "smoke_files": {name: str(path) for name, path in {**own, **shipped}.items()},
    }


def script_text(job: dict[str, Any]) -> str:
    with contextlib.suppress(KeyError, OSError):  # Then it does not load, which is reported.
        return files.read_text(Path(job["smoke_files"][job["script"]]))
    return ""


def script_functions(job: dict[str, Any]) -> list[str] | None:
    """Read from its text, so that checks which cannot be run are still reported by name."""
    pattern = r"(?m)^[ \t]*(?:async +)?def +(check_\w+|workload) *\((?!self\b)"
    return [*dict.fromkeys(re.findall(pattern, script_text(job)))] if job["script"] else None


def remaining_checks(
    done: steps.Steps,
    found: dict[str, Fact],
    job: dict[str, Any],
    launch: Launch,
    progress: Progress,
) -> dict[str, Fact]:
    """Those that the script makes as it runs, or imports from the files beside it."""
    framework = frameworks().get(job["framework"])
    functions = found.get(steps.SCRIPT.name, Fact()).typed(steps.SCRIPT) or ()
    more = [s for s in steps.application(framework, Smoke(), functions) if s.name not in found]
    if not functions or not more:
        return {}
    ran = run_steps([*(s for s in done if s.setup), *more], job, launch, progress, (), found)
    return {step.name: ran[step.name] for step in more}


def _capabilities(plan: Plan | None, machine: Machine) -> Sequence[str]:
    """Those of the machine's GPUs, or else the ends of the range that the environment promises."""
    if machine.visible_gpus:
        return [*dict.fromkeys(gpu.compute_capability for gpu in machine.visible_gpus)]
    rows = planned(plan) if plan else None
    return gpu_range(*rows) if rows else [_COMMON_GPU]


def unactivated_facts(
    target: Target,
    job: dict[str, Any],
    progress: Progress,
    off: Collection[str],
    stop: threading.Event | None = None,
) -> dict[str, Fact]:
    if not target.plan or "unactivated" in off:
        return {steps.PYTHON.name: Fact(skipped=SWITCHED_OFF)}
    progress.step("Starting Python without activation, as Jupyter does")
    framework, gpu = target.planned_framework, target.plan.device == "gpu"
    loading = steps.loading(framework, toolchain=True) if framework and gpu else []
    wanted = [steps.PYTHON, *(step for step in loading if step != steps.KERNELS), steps.STARTUP]
    return run_steps(wanted, {**job, "deep": False}, _bare, Progress(), off, stop=stop)


def _bare(command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """As cron starts a program, but with no GPU in sight: JAX would open every card.

    Windows cannot start a program without SYSTEMROOT.
    """
    python, *rest = command
    kept = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
    return [python, "-B", *rest], {**kept, "CUDA_VISIBLE_DEVICES": "-1"}
