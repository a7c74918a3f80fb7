"""The locks that come with envkit, and the recipe that each one answers."""

from dataclasses import replace

from envkit import Machine
from envkit.recipe.load import load_recipe, shipped_names
from envkit.stack.choose import choose
from tests.support.tools import ROOT

LOCKS = sorted(ROOT.glob("recipes/*/locks/*.json"))


def recipe_of(lock):
    """With its plan. A recipe that chooses its device has a lock for each, as NAME-DEVICE."""
    name, _, platform = lock.stem.rpartition(".")
    name, _, build = name.partition("+")
    if name in shipped_names():
        recipe = load_recipe(name, platform)
    else:
        name, _, device = name.rpartition("-")
        recipe = replace(load_recipe(name, platform), device=device)
    planned = replace(recipe, without_index=None) if build else recipe
    if not recipe.stack.frameworks:  # The solve has shown that its packages bring none.
        planned = replace(planned, held={})
    return recipe, choose(planned, Machine(platform))[0]
