"""Choose from a lock file: one that is given as the source, or one that lies beside it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from envkit.errors import InputError, NoStackError
from envkit.machine.model import Machine
from envkit.solve.chosen import Chosen
from envkit.solve.direct import as_locked
from envkit.solve.lock import Lock, json_lines, lock_data
from envkit.solve.locked_plan import derive_plan
from envkit.solve.locked_stack import choose_locked
from envkit.solve.project_lock import (
    LockedStack,
    PlatformLock,
    ProjectLock,
    project_data,
    versions_of,
)
from envkit.source.lock_files import read_any_lock
from envkit.stack.choose import choose
from envkit.system import files


def from_lock(
    project: ProjectLock, path: Path, machine: Machine, *, require_gpu: bool, fresh: bool = False
) -> Chosen:
    if not (part := project.platforms.get(machine.platform)):
        raise NoStackError(
            f"{path} has no packages for {machine.platform}",
            fault="platform_unsupported",
            needs=" or ".join(project.platforms),
            next="lock it again with that platform too, or create from the file that was locked",
        )
    recipe = part.recipe
    if fresh and part.is_foreign:
        advice = "leave out --fresh, or give the file that it was made from"
        raise InputError(f"{path} holds nothing to solve anew", fault="bad_usage", next=advice)
    if fresh:
        return Chosen(recipe, *choose(recipe, machine, require_gpu=require_gpu))
    if part.is_foreign:
        stack = part.stacks[0]
        found = derive_plan(recipe, stack.lock, machine, require_gpu=require_gpu)
        chosen = Chosen(found.recipe, found.plan, found.request, derived=True, adds=found.adds)
    else:
        choice, stack = choose_locked(
            recipe, part.stacks, machine, require_gpu=require_gpu, settle_for_cpu=True
        )
        chosen = Chosen(recipe, *choice)
    return replace(chosen, lock=stack.lock, origin="lock file", partial=stack.partial)


def with_lock_beside(chosen: Chosen, path: Path, machine: Machine, *, require_gpu: bool) -> Chosen:
    recipe, advice = chosen.recipe, f"`envkit lock {chosen.recipe.path.name}`"
    try:
        part = read_any_lock(path).platforms.get(machine.platform)
    except InputError as error:
        steps = f"{error.details['next']}\nor delete it, or pass over it with --fresh"
        raise InputError(
            error.message, fault=error.fault, **error.details | {"next": steps}
        ) from None
    if not part:
        return _warned(
            chosen, f"{path.name} has nothing for {machine.platform}, so it is not used."
        )
    if stale := part.differences(recipe, whole=False):
        more = f", and {len(stale) - 3} more" if len(stale) > 3 else ""
        why = f"is stale ({'; '.join(stale[:3])}{more})"
        cure = f" Bring it up to date with {advice}."
    else:
        try:
            (plan, request), stack = choose_locked(
                recipe, part.stacks, machine, require_gpu=require_gpu, settle_for_cpu=False
            )
        except NoStackError as refusal:
            why = f"does not fit this machine ({refusal.details.get('found') or refusal.message})"
            cure = ""
        else:
            plan = replace(plan, reasons=(*plan.reasons, f"The packages are those of {path.name}"))
            return Chosen(recipe, plan, request, stack.lock, None, "lock file", stack.partial)
    start = min(part.stacks, key=lambda s: s.versions.get("device") != chosen.plan.device)
    warning = f"{path.name} {why}, so packages are solved again, keeping what still fits.{cure}"
    return replace(_warned(chosen, warning), start=start.lock)


def chosen_data(chosen: Chosen, lock: Lock, folder: Path) -> dict[str, Any]:
    """As a lock file in `folder` would hold it. `parse_project` and `from_lock` undo this."""
    # The lock's projects include those of --with. The address of an index may hold a secret.
    direct = tuple(as_locked(project).line for project in lock.direct)
    packages = replace(chosen.recipe.packages_for(lock.platform), direct=direct, pip_options=())
    recipe = replace(chosen.recipe, packages={"": packages})
    stack = LockedStack({} if chosen.derived else versions_of(chosen.plan), lock)
    project = ProjectLock({lock.platform: PlatformLock(recipe, "", (stack,))}, False)
    return project_data(project, folder)


def write_own_lock(chosen: Chosen, lock: Lock, path: Path) -> None:
    """An environment's lock. Its paths are absolute, so that a copy of it works anywhere."""
    part = chosen_data(chosen, lock, Path(path.anchor))["platforms"][lock.platform]
    more = {"recipe": part["recipe"], "versions": part["stacks"][0]["versions"]}
    files.write_file(path, json_lines(lock_data(lock) | more) + "\n")


def _warned(chosen: Chosen, warning: str) -> Chosen:
    return replace(chosen, plan=replace(chosen.plan, warnings=(*chosen.plan.warnings, warning)))
