from __future__ import annotations

import click

from envkit.cli import common
from envkit.recipe.load import shipped_recipes
from envkit.views.as_json import document
from envkit.views.terminal import table

_KEYS = ("name", "description", "device", "platforms", "path")


@click.command("recipes", cls=common.Command)
@common.json_option
def command(as_json: bool) -> None:
    """List the recipes that come with envkit.

    A recipe says how to install and check one application. Give its name to `envkit create`.
    """
    recipes = shipped_recipes()
    if as_json:
        click.echo(document(recipes=[{key: getattr(r, key) for key in _KEYS} for r in recipes]))
    else:
        rows = [(recipe.name, recipe.device, recipe.description) for recipe in recipes]
        common.show(table(("Recipe", "Device", "Description"), rows))
