"""Decide what to prove from the frameworks that are installed, however they got there."""

from __future__ import annotations

from dataclasses import replace

from envkit.environment.target import Target
from envkit.frameworks.model import Framework, frameworks
from envkit.machine.model import numbers
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Build
from envkit.stack.plan import LISTED, Plan
from envkit.stack.tables import with_cudnn_parts
from envkit.system import files

FIRST_LOOK: steps.Steps = [steps.PYTHON, *map(steps.build_of, frameworks())]
"""These import nothing, and tell which other steps apply."""


def with_found_frameworks(facts: Facts) -> Facts:
    """Give a plan to each framework in one of envkit's environments that has none."""
    plan = facts.target.plan
    if not plan:
        return facts
    plans = {each.framework: each for each in plan.parts if each.framework}
    own = [name for name, build in facts.builds.items() if _is_own(build, facts.target)]
    for name in (*plan.frameworks, *own):
        plans.setdefault(name, _as_found(plan, name, facts.builds.get(name)))
    if not plans:
        return facts
    first, *others = plans.values()
    whole = replace(
        first,
        reasons=plan.reasons,
        warnings=plan.warnings,
        frameworks=tuple(plans),
        framework_versions=tuple(each.framework_version or "" for each in plans.values()),
        others=tuple(others),
    )
    return replace(facts, target=replace(facts.target, plan=whole))


def _is_own(build: Build, target: Target) -> bool:
    """One that only PYTHONPATH brings is no part of what envkit made."""
    return files.is_inside(build.package, target.prefix)


def _as_found(plan: Plan, name: str, build: Build | None) -> Plan:
    cuda = build.cuda if build and build.brings_cuda else None
    found = Plan("gpu" if cuda else "cpu", plan.platform, plan.python, cuda=cuda, build=LISTED)
    return found.with_framework(name, build.version if build else "")


def further_frameworks(facts: Facts) -> list[Framework]:
    plan = facts.target.plan
    names = plan.frameworks if plan else [*facts.builds]
    return [frameworks()[name] for name in names[1:] if name in frameworks()]


def is_for_a_gpu(facts: Facts) -> bool:
    """TensorFlow's wheels are CUDA builds, also for those who only ever want the CPU."""
    plan, build = facts.target.plan, facts.build
    if plan:
        return bool(plan.framework) and plan.device == "gpu"
    if not build or not build.cuda:
        return False
    machine, signs = facts.machine, ["cudatoolkit", "cudnn", "cuda-cudart", "tensorflow-gpu"]
    signs += [] if further_frameworks(facts) else ["nvidia-cu"]
    has_cuda = build.brings_cuda or any(n.startswith((*signs,)) for n in facts.installed.names)
    described = machine.described and machine.driver
    return has_cuda or bool(machine.gpus or machine.driver_fault or described)


def libraries_to_load(facts: Facts) -> tuple[str, ...]:
    """Those of the plan, or else those that the installed build names."""
    plan, build = facts.target.plan, facts.build
    if plan and plan.libraries:
        return plan.libraries
    return with_cudnn_parts(build.libraries if build else ())


def why_no_operations(facts: Facts) -> str:
    """Why the probe's own operations cannot run on this build, if they cannot."""
    framework, build, python = facts.framework, facts.build, facts.get(steps.PYTHON)
    if not framework or not build or facts.target.plan_from_tables:
        return ""
    oldest = build.operations_from or framework.releases[-1].series
    if numbers(build.version) < numbers(oldest):
        return f"envkit's operations need {framework.title} {oldest}, and this is {build.version}"
    no_numpy = framework.companions and python and not python.has_numpy
    lacking = "NumPy" if no_numpy else build.operations_lack
    return f"envkit's operations need {lacking}, which is not installed" if lacking else ""
