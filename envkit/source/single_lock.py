"""Read a lock for one platform, as every environment keeps and as envkit ships."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from envkit.errors import NoStackError
from envkit.machine.model import Machine
from envkit.recipe.load import load_recipe, shipped_names
from envkit.solve.conda_lock_read import foreign_recipe
from envkit.solve.lock import Lock, parse_lock
from envkit.solve.project_lock import (
    LockedStack,
    PlatformLock,
    ProjectLock,
    parse_project,
    versions_of,
)
from envkit.stack.choose import choose


def read_single_lock(data: dict[str, Any], path: Path) -> ProjectLock:
    lock = parse_lock(data, path)
    if "recipe" in data:
        part = {"recipe": data["recipe"], "projects": "", "stacks": [data]}
        return parse_project({"every_platform": False, "platforms": {lock.platform: part}}, path)
    found = _with_shipped_recipe(lock, path) or _with_no_recipe(lock, path)
    return ProjectLock({lock.platform: found}, every_platform=False)


def _with_shipped_recipe(lock: Lock, path: Path) -> PlatformLock | None:
    """A lock with no recipe still holds the digest of what was asked for."""
    recipes = [load_recipe(name, lock.platform) for name in shipped_names()]
    for recipe in sorted(recipes, key=lambda each: each.device == "auto"):
        with contextlib.suppress(NoStackError):
            plan, request = choose(recipe, Machine(lock.platform))
            if request.digest == lock.request:
                stack = LockedStack(versions_of(plan), lock)
                return PlatformLock(replace(recipe, path=path), "", (stack,))
    return None


def _with_no_recipe(lock: Lock, path: Path) -> PlatformLock:
    warning = (
        f"{path.name} holds packages and no recipe, so the application's own checks, variables, "
        "files and start command are left out. For those, create from its recipe."
    )
    recipe = replace(foreign_recipe(path, lock), warnings=(warning,))
    return PlatformLock(recipe, "", (LockedStack({}, lock),))
