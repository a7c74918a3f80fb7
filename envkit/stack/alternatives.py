"""Point a refusal at the recipes that do fit the machine."""

from __future__ import annotations

from collections.abc import Callable

from envkit.errors import InputError, NoStackError
from envkit.recipe.load import load_recipe
from envkit.recipe.model import Recipe


def with_alternatives(
    refusal: NoStackError, recipe: Recipe, attempt: Callable[[Recipe], object]
) -> NoStackError:
    """`attempt` raises for a recipe that is refused too."""
    advice = recipe.advice
    on_cpu = f"envkit create {advice.cpu_recipe}"
    steps = refusal.details.get("next", "").split("\nor ")
    # Giving up the GPU is the last resort.
    names = [*advice.alternatives, *[advice.cpu_recipe] * (on_cpu in steps)]
    steps = [step for step in steps if step not in ("", on_cpu)]
    steps += [f"envkit create {name}" for name in names if _fits(name, attempt)]
    details = refusal.details | {"next": "\nor ".join(steps) or "use another machine"}
    return NoStackError(refusal.message, fault=refusal.fault, **details)


def _fits(name: str, attempt: Callable[[Recipe], object]) -> bool:
    try:
        other = load_recipe(name)
    except InputError:
        return True  # The recipe's author may know of one that is not here.
    try:
        attempt(other)
    except NoStackError:
        return False
    return True
