"""Swap a framework for the nearest build that suits the machine, and make any other `Change`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envkit.faults.framework.builds import is_part
from envkit.faults.framework.changes import Change, companions_of, is_locked, to_fitting_build
from envkit.faults.framework.scope import Scope, scopes
from envkit.faults.model import Repair, repair, to_be_solved
from envkit.faults.outcome import Finding
from envkit.probe.facts import Facts
from envkit.progress import Progress
from envkit.repair.fetching import solve_in_conda
from envkit.repair.locked import back_to_lock
from envkit.repair.requirements import declared, drifted, locked_versions, same_version
from envkit.repair.stage import Stage
from envkit.repair.wheels import Swap, own_wheels, solve_swap, swap_for

_MENDED = "cpu_only_build gpu_arch_unsupported driver_too_old"
_FEW = 4
"""A list of more packages than this no longer shows what the repair is for."""
_OF_ITS_PARTS = ("companions", "plugin", "nvidia_wheels")


# It comes first, since it replaces much of what the other repairs would mend.
@repair(5, _MENDED)
def fitting_build(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    for scope in scopes(facts, findings):
        mended = scope.found(_MENDED, "build", "driver", "kernels", "gpu", scope.framework.name)
        if mended and (change := to_fitting_build(scope.facts)):
            # A wheel that brings no CUDA gets it from the repairs that follow.
            whole = () if scope.framework.cuda_repair else ("cuda_libraries", "kernels")
            proof = ("build", "driver", "jit_gpu", *whole)
            yield from repairs_by(facts, scope, change, mended, proof, _OF_ITS_PARTS)


def repairs_by(
    facts: Facts,
    scope: Scope,
    change: Change,
    mended: tuple[Finding, ...],
    proof: Sequence[str] = (),
    also_mends: Sequence[str] = (),
) -> Iterator[Repair]:
    """None where the change is left to the user. The framework has to import afterwards."""

    def made_by(swap: Swap) -> Repair:
        checks = scope.ids(scope.framework.name, *proof), scope.ids(*also_mends)
        goal = f"to {change.goal}: " if len(swap.names) > _FEW else ""
        return Repair(goal + swap.description, mended, swap.stage, checks[0], also_mends=checks[1])

    def solve() -> Repair:
        swap = _solved(facts, scope, change)
        if not change.conda:
            return made_by(swap)
        conda = solve_in_conda(facts, dict(map(_conda_spec, change.conda)), ())

        def both(stage: Stage, progress: Progress) -> None:
            swap.stage(stage, progress)
            conda.stage(stage, progress)

        said = ", ".join(filter(None, [swap.description, conda.description]))
        return replace(made_by(swap), description=said, stage=both)

    if is_locked(scope.facts, change):
        # A companion that the user added is put in step afterwards.
        added = not {*companions_of(facts, scope.framework)} <= locked_versions(facts).keys()
        yield replace(made_by(_as_locked(facts, scope, change)), leaves_some=added)
    elif change.automatic:
        planned = to_be_solved(change.goal, mended, solve)
        yield replace(planned, also_mends=scope.ids(*also_mends))


def _conda_spec(text: str) -> tuple[str, str]:
    """'pytorch=2.5.1=cuda*' as ('pytorch', '2.5.1 cuda*')."""
    name = re.split(r"[=<>]", text)[0]
    return name, re.sub(r"(?<![<>=!,])=(?!=)", " ", text[len(name) :]).strip()


def _as_locked(facts: Facts, scope: Scope, change: Change) -> Swap:
    """With whatever else of the framework and its CUDA has left the lock."""
    own = [n for n in drifted(facts) if is_part(scope.framework, n) or _is_cuda(n)]
    swap = back_to_lock(facts, {*change.names, *own})
    return swap_for(facts, swap.new, {*swap.names, *change.leaving})


def _is_cuda(name: str) -> bool:
    return name.startswith(("nvidia-", "cuda-"))


def _solved(facts: Facts, scope: Scope, change: Change) -> Swap:
    """Only what the framework itself asks for may move."""
    if not change.install:
        return swap_for(facts, (), change.remove)
    framework, needs = scope.framework, declared(facts)
    wheels = {package.name: package.version for package in own_wheels(facts)}
    movable = {name for name in wheels if _is_cuda(name) or name in framework.in_step}
    movable |= {need.name for need in needs if is_part(framework, need.asker)} & wheels.keys()
    movable -= set(framework.wheels)
    spare = _cuda_of_its_own(facts, scope) if change.replaces_cuda else set()
    swap = solve_swap(facts, change.install, remove={*change.remove, *spare}, movable=movable)
    stay = {f.name for f in swap.new if f.name in spare and same_version(f.version, wheels[f.name])}
    old = tuple(package for package in swap.old if package.name not in stay)
    return replace(swap, old=old, new=tuple(file for file in swap.new if file.name not in stay))


def _cuda_of_its_own(facts: Facts, scope: Scope) -> set[str]:
    """The old build's wheels that nothing else needs. The new build's would write over them."""
    wheels = {package.name for package in own_wheels(facts) if _is_cuda(package.name)}
    others = [each for each in facts.by_framework if each.framework != scope.framework]
    if any(each.build and each.build.cuda and not each.build.wheels for each in others):
        return set()  # TensorFlow takes any that it finds, without asking for them.
    needs = declared(facts)
    own = {wheel.name for wheel in scope.facts.build.wheels} if scope.facts.build else set()
    own |= {need.name for need in needs if is_part(scope.framework, need.asker)}
    own -= {wheel.name for each in others if each.build for wheel in each.build.wheels}
    staying = (n for n in needs if not is_part(scope.framework, n.asker) and n.asker not in own)
    return wheels & own - {need.name for need in staying}
