"""Collect the facts for a diagnosis, in an environment that anyone made, changing nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from envkit.activation.launch import under_hooks
from envkit.activation.script import plan_switch
from envkit.activation.shells import CMD, SH
from envkit.environment.target import Target
from envkit.machine.detect import detect_machine, seen_through
from envkit.machine.model import Machine, numbers
from envkit.probe import steps
from envkit.probe.facts import Fact, Facts
from envkit.probe.gather import capabilities, job_for, unactivated_facts
from envkit.probe.runner import run_steps
from envkit.progress import Progress
from envkit.recipe.model import Smoke
from envkit.stack.frameworks import framework_of
from envkit.stack.tables import with_cudnn_parts
from envkit.system.ulimits import limits_in_force

MARKER = "--xla_envkit_marker"
# The distributions that most often break, with the module that loads their compiled part.
MODULES = {
    "numpy": "numpy",
    "protobuf": "google.protobuf.descriptor",
    "h5py": "h5py",
    "keras": "keras",
    "opencv": "cv2",
    "scipy": "scipy.spatial",
    "pandas": "pandas",
    "torch": "torch",
    "jax": "jax",
    "sleap": "sleap",
    "deeplabcut": "deeplabcut",
}
QT_BINDINGS = ("PySide2", "PyQt5", "PySide6", "PyQt6")
# These bring a CUDA of their own, and are seldom imported beside TensorFlow.
_FRAMEWORKS = ("torch", "jax")


def survey(
    target: Target,
    described: Machine | None,
    progress: Progress,
    off: Collection[str],
    extra: Mapping[str, Any],
) -> Facts:
    """With no machine described, this one is read. `extra` is added to the probe's job."""
    layout, environ = target.layout, {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    entered = plan_switch(CMD if layout.windows else SH, layout, environ).activate
    job = job_for(target, off) | dict(extra) | {"read_only": True, "given": [*os.environ]}
    job["other_hooks"] = [
        path for path in entered if not path.startswith(str(layout.hooks("activate")))
    ]
    launch = partial(under_hooks, layout, environ=environ)
    first = steps.SURVEY + [steps.WINDOWS] * layout.windows
    with ThreadPoolExecutor() as pool:  # --quick is mostly the start of three processes.
        detecting = pool.submit(lambda: described or detect_machine())
        marking = pool.submit(_with_marker, target, job, environ) if entered else None
        found, machine = run_steps(first, job, launch, Progress(), off), detecting.result()
    if not found["python"].known:  # The hooks may be what stops it.
        without = partial(_unhooked, environ)
        if (again := run_steps(first, job, without, Progress(), off))["python"].known:
            found, launch = again | {"hooks": found["python"]}, without
    found["ulimits"] = Fact(limits_in_force())
    facts = Facts(target, machine, found)
    if not facts.get("python"):
        return facts
    if marking and facts.get("hooks"):
        found["marked"] = marking.result()
    found["before"] = Fact(
        {k: os.environ[k] for k in ("XLA_FLAGS", "LD_LIBRARY_PATH") if k in os.environ}
    )
    machine = seen_through(machine, (facts.get("variables") or {}).get("CUDA_VISIBLE_DEVICES"))
    build, plan = facts.get("build") or {}, target.plan
    job["libraries"] = plan.libraries if plan else with_cudnn_parts(build.get("libraries", ()))
    job["capabilities"] = capabilities(target, machine)
    installed = _installed(facts)
    job["qt"] = next((name for name in QT_BINDINGS if name.lower() in installed), None)
    wanted = bool(build.get("cuda")) and _meant_for_a_gpu(machine, installed)
    gpu = plan.device == "gpu" if plan else wanted
    later = _later_steps(target, build, installed, gpu=gpu, qt=bool(job["qt"]))
    found |= run_steps(later, job, launch, progress, off, found)
    for name in filter(installed.__contains__, _FRAMEWORKS):
        found |= run_steps([steps.import_step(name)], job, launch, progress, off, found)
    return Facts(target, machine, found, unactivated_facts(target, job, progress, off))


def _later_steps(
    target: Target, build: dict[str, Any], installed: set[str], *, gpu: bool, qt: bool
) -> list[steps.Step]:
    modern = numbers(build.get("version", "0")) >= (2, 4)  # The probe's operations need that.
    smoke = target.smoke if target.plan else Smoke("convnet" if modern else "none")
    wanted = bool(build) or bool(target.plan and target.plan.framework)
    framework = framework_of(target.plan) if wanted else None
    usual = steps.activated_steps(framework, gpu=gpu, smoke=smoke, ours=bool(target.plan))
    usual = [step for step in usual if modern or not build or step.section != "compute"]
    names = {name.partition("-")[0] if name.startswith("opencv-") else name for name in installed}
    names -= {*_FRAMEWORKS} if build else {*_FRAMEWORKS, "keras"}  # Keras needs its backend.
    imports = [steps.import_step(module) for name, module in MODULES.items() if name in names]
    last = [steps.QT] if qt and all(step.name != "gui" for step in usual) else []
    return [*usual, *[steps.LIBRARY_FILES] * gpu, *imports, *last, steps.FILES]


def _installed(facts: Facts) -> set[str]:
    found = facts.get("packages") or {}
    return {package["name"] for kind in ("python", "conda") for package in found.get(kind, ())}


def _meant_for_a_gpu(machine: Machine, installed: set[str]) -> bool:
    """PyPI's TensorFlow is a CUDA build, also for those who only ever want the CPU."""
    signs = ["cudatoolkit", "cudnn", "cuda-cudart", "tensorflow-gpu"]
    signs += ["nvidia-cu"] if installed.isdisjoint(_FRAMEWORKS) else []
    has_cuda = any(name.startswith(tuple(signs)) for name in installed)
    described = machine.described and machine.driver
    return has_cuda or bool(machine.gpus or machine.driver_fault or described)


def _with_marker(target: Target, job: dict[str, Any], environ: Mapping[str, str]) -> Fact:
    """Whether a flag of the user's own survives the hooks."""
    flags = f"{environ.get('XLA_FLAGS', '')} {MARKER}".strip()
    launch = partial(under_hooks, target.layout, environ={**environ, "XLA_FLAGS": flags})
    step = replace(steps.VARIABLES, needs=())
    fact = run_steps([step], job, launch, Progress(), ())[step.name]
    return replace(fact, value=fact.known and MARKER in fact.value.get("XLA_FLAGS", ""))


def _unhooked(
    environ: Mapping[str, str], command: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    return list(command), dict(environ)
