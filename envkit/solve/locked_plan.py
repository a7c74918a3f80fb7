"""Work out the plan of a lock that holds packages and nothing else."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from envkit.errors import NoStackError
from envkit.machine.model import Machine, numbers
from envkit.recipe.model import FRAMEWORKS, Packages, Recipe, Smoke, StackLimits
from envkit.solve.direct import as_locked
from envkit.solve.lock import Lock, python_of
from envkit.solve.locked_cuda import Lacking, cuda_in
from envkit.solve.locked_stack import require_glibc
from envkit.stack.choose import CpuOnly, choose
from envkit.stack.frameworks import Framework, framework_named
from envkit.stack.plan import Plan, Request

_NAMES = {
    "tensorflow": ("tensorflow-gpu", "tensorflow", "tensorflow-cpu", "tensorflow-macos"),
    "jax": ("jax",),
    "torch": ("torch", "pytorch"),
}


@dataclass(frozen=True)
class Derived:
    recipe: Recipe
    plan: Plan
    request: Request
    adds: tuple[str, ...] = ()
    """PyPI requirements that the GPU needs and the lock lacks."""


def derive_plan(recipe: Recipe, lock: Lock, machine: Machine, *, require_gpu: bool) -> Derived:
    require_glibc(lock, machine, recipe)
    python = ".".join(map(str, numbers(python_of(lock, recipe.path))[:2]))
    recipe = replace(recipe, device="cpu", stack=StackLimits(f"=={python}.*"), smoke=Smoke())
    plan = replace(choose(recipe, machine)[0], reasons=(f"Python {python}: as locked",))
    versions = {file.name: file.version for file in lock.downloads}
    found = [(f, versions[name]) for f in FRAMEWORKS for name in _NAMES[f] if name in versions]
    adds: tuple[str, ...] = ()
    why = "it holds no TensorFlow, JAX or PyTorch"
    if found:
        framework, version = framework_named(found[0][0]), re.split(r"[^\d.]", found[0][1])[0]
        recipe, plan, adds, why = _with_framework(recipe, plan, framework, version, lock, machine)
    if require_gpu and plan.device != "gpu":
        advice = "create from the file that was locked: envkit then adds what the GPU needs"
        message = f"{recipe.path} cannot use a GPU, so --require-gpu can never pass"
        raise CpuOnly(message, fault="bad_usage", cause=why, next=advice)
    request = Request(lock.platform, python, recipe.channels, _packages(lock, python), plan.cuda)
    return Derived(recipe, plan, request, adds)


def _with_framework(
    recipe: Recipe, plan: Plan, framework: Framework, version: str, lock: Lock, machine: Machine
) -> tuple[Recipe, Plan, tuple[str, ...], str]:
    title = f"{framework.title} {version}"
    plan = replace(plan, reasons=(f"{title}: as locked", *plan.reasons))
    if not (release := framework.release_of(version)):
        why = f"envkit does not know {title}"
        warning = f"{why}, so it is only imported, and no CUDA is set up for it."
        recipe = replace(recipe, smoke=Smoke(imports=(framework.name,)))
        return recipe, replace(plan, warnings=(warning,)), (), why
    recipe = replace(
        recipe, stack=replace(recipe.stack, **{framework.name: ""}), smoke=Smoke("convnet")
    )
    plan = replace(plan, **{framework.name: version})  # type: ignore[arg-type]
    try:
        cuda = cuda_in(lock, framework, release)
        limits = {framework.name: f"=={release.version}", "cuda": f"=={cuda.toolkit.cuda}.*"}
        like = replace(recipe, device="gpu", stack=StackLimits(**limits))
        warnings = choose(like, machine)[0].warnings
    except Lacking as lack:
        why = str(lack)
        if lack.on_purpose:
            return recipe, replace(plan, reasons=(f"CPU build: {why}", *plan.reasons)), (), why
    except NoStackError as refusal:
        why = f"found {refusal.details.get('found')}; it needs {refusal.details.get('needs')}"
    else:
        if cuda.adds:
            warnings += (
                f"The lock has no ptxas or libdevice where {framework.title} looks for them, "
                f"so {cuda.adds[0]} is added to it.",
            )
        reason = f"GPU build: the lock holds CUDA {cuda.cuda} and cuDNN {cuda.cudnn}"
        plan = replace(
            plan,
            device="gpu",
            cuda=cuda.cuda,
            cudnn=cuda.cudnn,
            ptxas=cuda.ptxas,
            libraries=cuda.libraries,
            reasons=(reason, *plan.reasons),
            warnings=warnings,
        )
        return replace(recipe, device="gpu"), plan, cuda.adds, ""
    warning = (
        f"No GPU will be used: {why}. Create from the file that was locked, "
        "and envkit chooses a CUDA that fits."
    )
    return recipe, replace(plan, warnings=(warning,)), (), why


def _packages(lock: Lock, python: str) -> Packages:
    """A request that the lock answers, for a solve that starts from it."""
    stack = {name for names in _NAMES.values() for name in names}

    def held(name: str) -> bool:
        return name in stack or name.startswith(("nvidia-", "cuda", "cudnn", "jax"))

    conda = [f"{f.name} =={f.version}" if held(f.name) else f.name for f in lock.conda]
    return Packages(
        conda=(f"python {python}.*", *conda),
        pypi=tuple(f"{f.name}=={f.version}" if held(f.name) else f.name for f in lock.pypi),
        from_source=tuple(f.name for f in lock.pypi if not f.filename.endswith(".whl")),
        direct=tuple(as_locked(project).line for project in lock.direct),
    )
