"""Choose among the stacks of a lock, where `choose` would choose among those of the tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from envkit.errors import NoStackError
from envkit.machine.model import Machine
from envkit.recipe.model import Recipe
from envkit.solve.lock import Lock, runs_on
from envkit.solve.project_lock import LockedStack, versions_of
from envkit.stack.choose import Choice, choose


def pinned(recipe: Recipe, versions: Mapping[str, str]) -> Recipe:
    """The recipe, further held to these versions."""
    limits = {}
    for key in ("python", recipe.stack.framework, "cuda", "cudnn"):
        if key and key in versions:
            pin = f"=={versions[key]}" + ("" if key == recipe.stack.framework else ".*")
            limits[key] = ",".join(filter(None, (getattr(recipe.stack, key), pin)))
    device = versions.get("device", "auto") if recipe.device == "auto" else recipe.device
    return replace(recipe, device=device, stack=replace(recipe.stack, **limits))


def choose_locked(
    recipe: Recipe,
    stacks: Sequence[LockedStack],
    machine: Machine,
    *,
    require_gpu: bool,
    settle_for_cpu: bool,
) -> tuple[Choice, LockedStack]:
    """Raises NoStackError when the machine can run none of them on the device that it should."""
    plan, request = choose(recipe, machine, require_gpu=require_gpu)
    # A lock with one stack, as conda-lock's format has, serves a machine with no GPU too.
    ordered = sorted(stacks, key=lambda stack: stack.versions["device"] != plan.device)
    refusals: list[NoStackError] = []
    for stack in ordered:
        weaker = plan.device == "gpu" and stack.versions["device"] == "cpu"
        if weaker and (require_gpu or not settle_for_cpu):
            continue
        try:
            require_glibc(stack.lock, machine, recipe)
            if stack.versions == versions_of(plan):
                return (plan, request), stack
            held, asked = choose(pinned(recipe, stack.versions), machine)
        except NoStackError as refusal:
            refusals.append(refusal)
            continue
        named = ", ".join(f"{key} {value}" for key, value in stack.versions.items())
        warnings = ("The GPU will not be used: no GPU build in the lock fits it.",) * weaker
        held = replace(held, reasons=(f"As locked: {named}",), warnings=held.warnings + warnings)
        return (held, asked), stack
    raise next(iter(refusals), None) or NoStackError(
        f"the lock of {recipe.name} has no GPU build for {machine.platform}",
        fault="no_stack",
        next="lock it again with `envkit lock --fresh`",
    )


def require_glibc(lock: Lock, machine: Machine, recipe: Recipe) -> None:
    if not runs_on(lock, machine):
        raise NoStackError(
            f"the lock of {recipe.name} does not run on this Linux",
            fault="glibc_too_old",
            found="a C library other than glibc"
            if machine.glibc == "0"
            else f"glibc {machine.glibc}",
            needs=f"glibc {lock.glibc} or newer",
            next="create from the file that was locked, which is then solved for this machine",
        )
