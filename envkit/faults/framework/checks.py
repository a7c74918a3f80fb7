from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from envkit.faults.cuda.wheels import fault_for, faulty_wheels, stops_the_start
from envkit.faults.framework.builds import (
    affected,
    by_subject,
    cards_needed,
    has_gpu,
    is_alone,
    is_set_up_for_a_gpu,
    known_cards,
)
from envkit.faults.framework.changes import cure_by, to_fitting_build
from envkit.faults.model import check, cure
from envkit.faults.outcome import RECREATE, Outcome, failed, noted, passed, skipped, warned
from envkit.faults.packages.ranges import is_condas
from envkit.faults.packages.unmet import explained_imports
from envkit.faults.symptoms import step_failure
from envkit.frameworks.model import Framework, all_titles, frameworks
from envkit.machine.model import numbers
from envkit.machine.platforms import platform_named
from envkit.net import torch_index
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Build
from envkit.repair.requirements import locked_versions
from envkit.stack.plan import LISTED, Plan


@check(40, steps.PACKAGES, faults="cpu_lacks_avx", each_framework=True)
def cpu(facts: Facts) -> Outcome | None:
    """The CPU has AVX, if the framework's wheel needs it."""
    machine, framework = facts.machine, facts.framework
    if not framework or not framework.avx or not facts.build or is_condas(facts, framework):
        return None
    if machine.avx is False and not facts.imported:
        summary = f"{affected(facts)} will crash as it starts, because this CPU has no AVX"
        found = f"{framework.title} needs AVX, and {machine.cpu or 'this CPU'} lacks it"
        return failed("cpu_lacks_avx", summary, evidence=[found])
    if machine.avx is None:
        return skipped("the system does not say whether this CPU has AVX")
    return passed(f"{framework.title} can run on this CPU")


@check(
    170,
    steps.PACKAGES,
    faults="cpu_only_build gpu_arch_unsupported no_cuda windows_native_no_gpu",
    each_framework=True,
)
def build(facts: Facts) -> Outcome | None:
    """On a machine with a GPU, the framework is a CUDA build that can serve that GPU."""
    framework, found = facts.framework, facts.build
    if not framework or not found:
        return skipped(f"there is no {all_titles()} here")
    name = f"{framework.title} {found.version}"
    if not found.cuda_build:
        return _cpu_build(facts, framework, name)
    if not is_set_up_for_a_gpu(facts):
        if facts.target.pasted:
            return skipped(f"the list does not show which build of {name} it is")
        fix = "nothing; to check it for another machine's GPU, add --compute-capability"
        summary = f"{name} has no CUDA libraries and no GPU here, so it runs on the CPU"
        if not framework.xla:  # Its wheel brings them.
            summary = f"{name} is set up for the CPU, or there is no GPU here"
        return noted("no_cuda", summary, fix=fix)
    for card in known_cards(facts):
        if needed := cards_needed(facts, card.compute_capability):
            evidence = f"{name}, built for CUDA {found.cuda}, needs compute capability {needed}"
            return no_kernels(facts, [evidence, str(card)])
    return passed(f"{name}, built for CUDA {found.cuda}")


def no_kernels(facts: Facts, evidence: Sequence[str]) -> Outcome:
    """Each check that finds this says the same, so that it is one finding."""
    which_build = by_subject(facts, "this build", f"this build of {facts.title} {facts.version}")
    if not (cards := facts.machine.visible_gpus):
        summary = (
            f"{affected(facts)} will fail on some GPUs, because {which_build} has no code for them"
        )
        return failed("gpu_arch_unsupported", summary, evidence=evidence)
    which = "your GPU" if len(cards) == 1 else "one of your GPUs"
    cause = f"{which_build} has no code that runs on it"
    summary = f"{affected(facts)} will fail on {which}, because {cause}"
    return failed("gpu_arch_unsupported", summary, evidence=evidence)


def _cpu_build(facts: Facts, framework: Framework, name: str) -> Outcome:
    machine, plan = facts.machine, facts.target.plan
    without = f"{affected(facts)} will run without your GPU, because"
    lack = "has no CUDA plugin" if framework.gpu_plugin else "is a CPU build"
    cause = f"{by_subject(facts, 'it', name)} {lack}"
    evidence = [f"{name} {lack}", *map(str, machine.visible_gpus)]
    if plan and plan.device == "gpu":
        evidence[0] += ", and envkit had installed it for a GPU"
        return failed("cpu_only_build", f"{without} {cause}", evidence=evidence)
    # A list that says nothing of the machine was most likely sent because of its GPU.
    may_have = facts.target.pasted and machine.described and is_alone(facts)
    if not (has_gpu(facts) or (may_have and platform_named(machine.platform).system.has_cuda)):
        return passed(f"{name}, a CPU build")
    if not has_gpu(facts):
        without = f"{affected(facts)} will not use a GPU, if you have one, because"
    natives = [numbers(r.series) for r in framework.releases if machine.platform in r.gpu]
    newer = numbers(facts.version)[:2] > max(natives, default=())
    if facts.target.windows and framework.xla and newer:
        which = by_subject(facts, f"release {facts.version}", name)
        summary = f"{without} {which} has no GPU support on native Windows"
        fix = "" if natives else f"run it under WSL 2, or on {framework.windows}"
        return warned("windows_native_no_gpu", summary, fix, evidence)
    if plan and (plan.build != LISTED or not _came_later(facts, framework)):
        fix = "nothing, if that is meant; otherwise create it again, asking for the GPU"
        return noted("cpu_only_build", f"{without} {cause}", evidence, fix)
    return warned("cpu_only_build", f"{without} {cause}", evidence=evidence)


def _came_later(facts: Facts, framework: Framework) -> bool:
    """In one of envkit's environments: the user added it with pip."""
    locked = locked_versions(facts)
    return bool(locked) and not any(map(framework.owns, locked)) and not is_condas(facts, framework)


@cure("cpu_only_build gpu_arch_unsupported")
def another_build(facts: Facts) -> str:
    if change := to_fitting_build(facts):
        return cure_by(facts, change)
    if facts.target.plan_from_tables:
        return f"{RECREATE} on this machine"
    why = "this GPU, its driver, this Python and the other packages"
    if torch_index.is_turned_off() and facts.framework and not facts.framework.xla:
        why += f", and {torch_index.VARIABLE}=none leaves only PyPI's builds"
    return f"use another GPU, or the CPU: envkit knows no build of {facts.title} that suits {why}"


def imported(framework: Framework, facts: Facts) -> Outcome:
    found, plan = facts[steps.start_of(framework)], facts.target.plan
    if plan and not found.owned:
        summary = f"{framework.title} comes from {found.file}, outside the environment"
        return failed("user_site_leak", summary, "take that folder off PYTHONPATH")
    if plan and plan.device == "gpu" and not found.cuda_build:
        name = by_subject(facts, "it", f"{framework.title} {found.version}")
        summary = f"{affected(facts)} will run without your GPU, because {name} is a CPU build"
        return replace(failed("cpu_only_build", summary), symptom=True)
    if plan and plan.framework and (difference := _difference(plan, found.version, facts.build)):
        return failed(f"{framework.name}_mismatch", f"{framework.title} is {difference}")
    details = [found.file, *(f"{key}: {value}" for key, value in found.build.items())]
    return passed(
        f"imported {found.version}, a {'CUDA' if found.cuda_build else 'CPU'} build", details
    )


def not_imported(framework: Framework, facts: Facts) -> Outcome:
    """Where a package or one of NVIDIA's wheels stops the import, that is the one finding."""
    fact = facts.activated[steps.start_of(framework).name]
    outcome = step_failure(fact, f"{framework.name}_failed", f"importing {framework.title}")
    if framework.name in explained_imports(facts):
        return replace(outcome, fault="")
    wheel = next((w for w in faulty_wheels(facts) if stops_the_start(facts, w)), None)
    return replace(outcome, fault=fault_for(wheel)) if wheel else outcome


def _difference(plan: Plan, version: str, found: Build | None) -> str:
    """Others spell versions their own way, as in 2.5.1.post306, so only their series must agree."""
    planned = (plan.framework_version or "").partition("+")[0]
    series = numbers(planned)[:2]
    if numbers(version)[: len(series)] != series or (plan.build != LISTED and version != planned):
        return f"{version}, not the planned {planned}"
    if plan.build not in ("", LISTED) and plan.cuda and found and found.cuda != plan.cuda:
        return f"built for CUDA {found.cuda}, and the planned {plan.build} build for {plan.cuda}"
    return ""


for _name, _each in frameworks().items():  # Each has a check of its own name.
    _judge = partial(imported, _each)
    _judge.__doc__ = (
        f"{_each.title} imports; in envkit's environments, from the environment and as planned."
    )
    _faults, _doing = f"{_name}_mismatch cpu_only_build user_site_leak", f"importing {_each.title}"
    _more = {"doing": _doing, "on_error": partial(not_imported, _each)}
    check(240, steps.start_of(_each), faults=_faults, id=_name, **_more)(_judge)
