"""Read whatever describes an application as one recipe."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from envkit.errors import InputError
from envkit.recipe.load import load_recipe, read_text, shipped_names
from envkit.recipe.model import Recipe
from envkit.system import limits


def read_source(source: str | os.PathLike[str], platform: str) -> Recipe:
    """An environment file's recipe holds for the one platform: its selectors are applied."""
    if not is_environment_file(source):
        return _with_secrets(load_recipe(source, platform))
    from envkit.source.envfile.convert import recipe_from  # YAML is slow to import.

    return _with_secrets(recipe_from(Path(os.path.expanduser(source)), platform))


def is_environment_file(source: str | os.PathLike[str]) -> bool:
    path = Path(os.path.expanduser(source))
    if os.fspath(source).lower() in shipped_names() or not os.path.isfile(path):
        return False
    if path.suffix.lower() in (".yml", ".yaml", ".toml", ".json"):
        return path.suffix.lower() in (".yml", ".yaml")
    # Notepad and browsers add .txt.
    return bool(re.search(r"(?m)^dependencies *:", read_text(path, limits.ENVIRONMENT_FILE)))


def _with_secrets(recipe: Recipe) -> Recipe:
    """Fill in `${TOKEN}` in addresses, as conda and pip do, so that no file has to hold one."""

    def value(reference: re.Match[str]) -> str:
        name = reference[1]
        if name not in os.environ:
            raise InputError(
                f"{recipe.path} needs the variable {name}, which is not set",
                fault="bad_recipe",
                found=reference.string,
                next=f"set {name}, then run the command again",
            )
        return os.environ[name]

    def filled(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(re.sub(r"\$\{(\w+)\}", value, text) for text in texts)

    packages = {
        key: replace(p, direct=filled(p.direct), pip_options=filled(p.pip_options))
        for key, p in recipe.packages.items()
    }
    return replace(recipe, channels=filled(recipe.channels), packages=packages)
