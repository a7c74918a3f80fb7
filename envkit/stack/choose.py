"""Choose the device and the stack of each of a recipe's frameworks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NoReturn

from envkit.errors import InputError, NoStackError
from envkit.frameworks.model import Framework, all_titles, frameworks
from envkit.machine.model import Machine
from envkit.machine.platforms import ALL_PLATFORMS, platform_named
from envkit.recipe.model import Packages, Recipe
from envkit.stack.advice import ways_to_keep_the_gpu, with_alternatives
from envkit.stack.candidates import Candidate, any_python, cpu_candidates, gpu_candidates
from envkit.stack.fit import Fit, GpuRefusal
from envkit.stack.plan import Plan, Request
from envkit.stack.reasons import about_the_build, python_as_allowed, reasons_for, warnings_for
from envkit.stack.request import request_for
from envkit.stack.tables import Toolkit
from envkit.stack.together import combinations

Choice = tuple[Plan, Request]


class CpuOnly(InputError):
    """A GPU is required of a source that never uses one."""


def choose(recipe: Recipe, machine: Machine, *, require_gpu: bool = False) -> Choice:
    try:
        return _choose(recipe, machine, require_gpu)
    except NoStackError as refusal:
        raise with_alternatives(
            refusal, recipe, machine, lambda other: _choose(other, machine, False)
        ) from None


def _choose(recipe: Recipe, machine: Machine, require_gpu: bool) -> Choice:
    if machine.platform not in recipe.platforms:
        _refuse_platform(recipe, machine)
    if recipe.device == "cpu" and require_gpu and not _may_bring_one(recipe, machine.platform):
        raise CpuOnly(
            f"{recipe.name} runs on the CPU alone, so --require-gpu can never pass",
            fault="bad_usage",
            next="leave the option out, or take a GPU recipe from `envkit recipes`",
        )
    if not _frameworks_of(recipe):
        return _python_alone(recipe, machine)
    if recipe.device == "cpu":
        return _stack(recipe, machine, {}, {}, "the recipe asks for it")
    insisted = recipe.device == "gpu" or require_gpu
    if not insisted and (absence := _why_no_gpu(machine)):
        return _stack(recipe, machine, {}, {}, absence)
    on_gpu, obstacles = _gpu_fits(recipe, machine)
    first_refused = recipe.stack.framework in obstacles and recipe.held is None
    if insisted and (not on_gpu or (recipe.device == "gpu" and first_refused)):
        raise next(iter(obstacles.values()))
    why = "the recipe asks for it" if recipe.device == "gpu" else "--require-gpu asks for it"
    why = why if insisted else "the machine has an NVIDIA GPU that fits"
    return _stack(recipe, machine, on_gpu, obstacles, why)


def _frameworks_of(recipe: Recipe) -> list[Framework]:
    """Those under [stack] first."""
    named = [each for name, each in frameworks().items() if name in recipe.stack.frameworks]
    return named + [frameworks()[n] for n in recipe.held or () if n not in recipe.stack.frameworks]


def _may_bring_one(recipe: Recipe, platform: str) -> bool:
    packages = recipe.packages_for(platform)
    unsolved = recipe.held is None and not recipe.stack.framework
    return unsolved and bool(packages.conda or packages.pypi or packages.direct)


def _refuse_platform(recipe: Recipe, machine: Machine) -> NoReturn:
    if recipe.device == "gpu" and machine.platform in ALL_PLATFORMS:
        for obstacle in _gpu_fits(recipe, machine)[1].values():
            raise obstacle  # The framework's own reason says more.
    raise NoStackError(
        f"{recipe.name} has no build for {machine.platform}",
        fault="platform_unsupported",
        cause=recipe.advice.other_platforms,
        needs=" or ".join(recipe.platforms),
        next="use such a machine, or see its plan with --platform and --dry-run",
    )


def _why_no_gpu(machine: Machine) -> str:
    if not (system := platform_named(machine.platform).system).has_cuda:
        return f"there is no CUDA for {system.title}"
    if machine.described:
        return "" if machine.gpus or machine.driver else "no GPU was described"
    if machine.visible_gpus:
        return ""
    if machine.gpus:
        return "CUDA_VISIBLE_DEVICES hides every GPU"
    return machine.driver_problem or machine.why_no_cards or "this machine has no NVIDIA GPU"


def _gpu_fits(recipe: Recipe, machine: Machine) -> tuple[dict[str, Fit], dict[str, NoStackError]]:
    """By framework, the GPU builds that fit, or else what is in their way."""
    fits: dict[str, Fit] = {}
    obstacles: dict[str, NoStackError] = {}
    lenders: list[Toolkit] = []
    unlimited = replace(recipe, stack=replace(recipe.stack, cuda="", cudnn=""))
    for framework in sorted(_frameworks_of(recipe), key=lambda each: each.xla):
        own = recipe if framework.name == recipe.stack.framework else unlimited
        try:
            fit = fits[framework.name] = _gpu_fit(own, framework, machine, lenders)
        except NoStackError as obstacle:
            obstacles[framework.name] = obstacle
            continue
        if not framework.xla and machine.platform == "linux-64":
            lenders += [c.toolkit for c in fit.left if c.toolkit and not c.is_listed]
    order = [framework.name for framework in _frameworks_of(recipe)]
    return fits, {name: obstacles[name] for name in order if name in obstacles}


def _gpu_fit(recipe: Recipe, framework: Framework, machine: Machine, lenders: list[Toolkit]) -> Fit:
    held = (recipe.held or {}).get(framework.name)
    if held and not held.cuda:
        in_conda = framework.parts[0] if framework.gpu_plugin else framework.conda[0]
        raise GpuRefusal(
            f"the packages of {recipe.name} bring a {framework.title} that cannot use a GPU",
            fault="no_stack",
            found=f"{framework.title} {held.version}, built for the CPU",
            needs="a CUDA build",
            next=f"ask for one in {recipe.path.name}: {framework.gpu_wheel} from PyPI, "
            f'or "{in_conda}=*=*cuda*" from conda',
        )
    candidates = gpu_candidates(recipe, framework, machine.platform, lenders)
    try:
        return Fit(candidates, recipe, machine)
    except GpuRefusal as refusal:
        ways = [*ways_to_keep_the_gpu(recipe, candidates[0], machine), refusal.details.get("next")]
        if steps := "\nor ".join(filter(None, ways)):
            refusal.details["next"] = steps
        raise


def _stack(
    recipe: Recipe,
    machine: Machine,
    on_gpu: Mapping[str, Fit],
    obstacles: Mapping[str, NoStackError],
    why: str,
) -> Choice:
    """The frameworks that are not in `on_gpu` get CPU builds, and come last."""
    platform = machine.platform
    ordered = sorted(_frameworks_of(recipe), key=lambda each: each.name not in on_gpu)
    fits = [
        on_gpu.get(each.name) or Fit(cpu_candidates(recipe, each, platform), recipe, machine)
        for each in ordered
    ]
    chosen = next(combinations([fit.left for fit in fits], recipe.pythons, platform), None)
    if not chosen:
        raise _cannot_share(recipe, fits)
    plans = []
    for candidate, fit in zip(chosen, fits, strict=True):
        limits = fit.limits + ["the other framework"] * (candidate.release != fit.left[0].release)
        obstacle = obstacles.get(candidate.framework.name)
        plans.append(_plan(candidate, limits, obstacle, why, recipe, machine))
    plan = plans[0].with_others(plans[1:])
    packages = sum((candidate.packages(platform) for candidate in chosen), Packages())
    return plan, request_for(recipe, plan, packages)


def _plan(
    chosen: Candidate,
    limits: list[str],
    obstacle: NoStackError | None,
    why: str,
    recipe: Recipe,
    machine: Machine,
) -> Plan:
    """For one framework."""
    framework, release, toolkit = chosen.framework, chosen.release, chosen.toolkit
    warnings = about_the_build(chosen, recipe, machine.platform)
    if obstacle:
        why = f"found {obstacle.details['found']}; a GPU build needs {obstacle.details['needs']}"
        cures = obstacle.details.get("next", "").splitlines()
        advice = f" To use it, {cures[0]}" if cures else ""
        whose = f" by {framework.title}" if len(_frameworks_of(recipe)) > 1 else ""
        warnings.append(f"The GPU will not be used{whose}.{advice}")
    device = "gpu" if toolkit else "cpu"
    reasons = (f"{device.upper()} build: {why}", *reasons_for(chosen, limits, recipe, machine))
    plan = Plan(device, machine.platform, chosen.python, reasons=reasons, build=release.build)
    plan = replace(plan.with_framework(framework.name, release.version), warnings=tuple(warnings))
    if not toolkit:
        return plan
    return replace(
        plan,
        cuda=toolkit.cuda,
        cudnn=toolkit.cudnn or None,
        ptxas=toolkit.cuda if chosen.is_listed and framework.xla else toolkit.ptxas,
        libraries=toolkit.libraries[machine.platform],
        warnings=(*warnings, *warnings_for(chosen, machine)),
    )


def _cannot_share(recipe: Recipe, fits: list[Fit]) -> NoStackError:
    best = [fit.left[0] for fit in fits]
    found = (
        f"{c.series}: Python {c.release.python[0]} to {c.release.python[-1]}"
        + (f", CUDA {c.release.cuda}, cuDNN {c.release.cudnn}" if c.toolkit else "")
        for c in best
        if not c.is_listed
    )
    return NoStackError(
        f"{recipe.name} asks for frameworks that cannot share an environment",
        fault="pins_conflict",
        found="\n".join(found),
        needs="one Python, and one set of NVIDIA's libraries",
        next=f"take the version of one of them out of {recipe.path.name}, so that envkit picks it"
        "\nor give each an environment of its own",
    )


def _python_alone(recipe: Recipe, machine: Machine) -> Choice:
    python = any_python(recipe)
    first = "No GPU framework is chosen or checked: the packages are installed as they are listed"
    if _may_bring_one(recipe, machine.platform):
        first = (
            f"If the packages turn out to need {all_titles()}, "
            "envkit fits it to this machine and checks it"
        )
    reasons = (first, python_as_allowed(python, recipe))
    plan = Plan("cpu", machine.platform, python, reasons=reasons)
    # The solver then offers the packages that need a GPU's driver.
    cuda = re.search(r"\d+(\.\d+)?", recipe.stack.cuda)
    return plan, replace(request_for(recipe, plan, Packages()), cuda=cuda[0] if cuda else None)
