"""The record of what `create` was asked for, before anything is solved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from envkit.recipe.model import Recipe
from envkit.solve.lock import Lock
from envkit.stack.plan import Plan, Request

Origin = Literal["shipped lock", "fresh solve", "lock file", "pack"]


@dataclass(frozen=True)
class Chosen:
    recipe: Recipe
    plan: Plan
    request: Request
    lock: Lock | None = None
    """Set when the source is a lock or has a current one beside it, and `--with` is not given."""
    start: Lock | None = None
    """A lock that is to move only where it must: a stale one, or one that `--with` changes."""
    origin: Origin = "fresh solve"
    """Of `lock` or `start`. A stale lock is only advice to a fresh solve."""
    partial: bool = False
    """`lock` or `start` lacks what conda-lock's format does not hold."""
    derived: bool = False
    """The plan was worked out from the lock's packages, with no recipe."""
    adds: tuple[str, ...] = ()
    """PyPI requirements that such a lock lacks for the GPU."""
