"""A recipe as a lock file holds it: for one platform, with no credentials and no absolute paths."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envkit.errors import without_credentials
from envkit.net.urls import local_path
from envkit.recipe import values
from envkit.recipe.model import Recipe
from envkit.recipe.whole import WORKLOADS
from envkit.solve.direct import parse_direct, unsigned
from envkit.solve.lock import ADVICE
from envkit.system import files, records

SOLVED_FROM = ("device", "channels", "stack", "packages")
"""The keys on which the choice of packages depends."""
_LEFT_OUT = ("path", "platforms", "prefix", "notes", "warnings", "description")
_RELATIVE = re.compile(r"\.\.?(/|$)")


def relative(url: str, folder: Path) -> str:
    """A file URL as a reference from `folder`, so that it holds in any checkout."""
    path = local_path(url)
    try:
        # What shares only the root with the folder is no part of the checkout.
        if not path or len(Path(os.path.commonpath([path := _real(path), folder])).parts) < 2:
            return url
    except ValueError:  # Another drive.
        return url
    steps = Path(os.path.relpath(path, folder)).as_posix()
    return quote(steps if _RELATIVE.match(steps) else f"./{steps}")


def absolute(reference: object, folder: Path) -> Any:
    if isinstance(reference, str) and _RELATIVE.match(reference):
        return Path(os.path.normpath(folder / unquote(reference))).as_uri()
    return reference


def recipe_data(recipe: Recipe, platform: str, folder: Path) -> dict[str, Any]:
    """Defaults are left out and lists of packages are sorted: neither makes a lock stale."""
    packages = recipe.packages_for(platform)
    listed = {key: sorted(set(lines)) for key, lines in asdict(packages).items()}
    listed["direct"] = [_portable_project(line, folder) for line in packages.direct]
    listed["pip_options"] = [_portable_option(line, folder) for line in packages.pip_options]
    listed["conda"] = sorted(map(without_credentials, listed["conda"]))
    data: dict[str, Any] = asdict(
        replace(recipe, packages={}, advice=replace(recipe.advice, on_cpu=""))
    ) | {
        "channels": [_portable_channel(c, recipe.path.parent, folder) for c in recipe.channels],
        "packages": {key: lines for key, lines in listed.items() if lines},
        "variables": {name: without_credentials(v) for name, v in recipe.variables.items()},
        "files": dict(recipe.files.get(platform, {})),
    }
    default = asdict(Recipe("", recipe.path))
    for key in ("stack", "smoke", "start", "advice"):
        data[key] = {k: value for k, value in data[key].items() if value != default[key][k]}
    kept = {key: value for key, value in data.items() if value and key not in _LEFT_OUT}
    return dict(json.loads(json.dumps(kept)))


def parse_recipe(data: object, path: Path, platform: str) -> Recipe:
    """Check every value that becomes a path, a line of a script or an option."""
    try:
        if not isinstance(data, dict):
            raise ValueError("its recipe is not a table of values")
        placed: dict[str, object] = {"path": str(path), "platforms": [platform]}
        placed |= {"packages": {"": data.get("packages", {})}}
        placed |= {"files": {platform: data.get("files", {})}}
        recipe = records.build(Recipe, {k: data[k] for k in data if k not in _LEFT_OUT} | placed)
        return _checked(recipe, platform, _real(path).parent)
    except ValueError as error:
        raise files.damaged(path, error, ADVICE) from None


def _checked(recipe: Recipe, platform: str, folder: Path) -> Recipe:
    packages = recipe.packages[""]
    _each("name", [recipe.name], values.name)
    _each("device", [recipe.device], ("auto", "cpu", "gpu").index)
    _each("stack", filter(None, asdict(recipe.stack).values()), SpecifierSet)
    _each("packages", packages.pypi, Requirement)
    _each("packages", packages.constraints, values.constraint)
    _each("packages", packages.from_source + packages.exclude, values.project)
    _each("packages", packages.direct, _matching(r"(?!.*\$\{)\S.*"))
    _each("packages", packages.conda + packages.pypi + recipe.channels, _matching(r"[\w.].*"))
    _each("variables", recipe.variables, _matching(r"(?a)[A-Za-z_]\w*\+?"))
    for name, value in recipe.variables.items():  # What is added to a list has an entry a line.
        _each("variables", value.split("\n") if name.endswith("+") else [value], _matching(".*"))
    _each("start", [recipe.start.title], _matching(".*"))
    _each("files", [*recipe.files[platform], *recipe.spare_libraries], values.relative_path)
    _each("files", [*recipe.files[platform], *recipe.spare_libraries], _matching(".+"))
    _each("spare_libraries", sum(recipe.spare_libraries.values(), ()), values.name)
    _each("smoke", recipe.smoke.imports, values.module)
    _each("smoke", [recipe.smoke.workload], [*WORKLOADS].index)
    if not all((*recipe.smoke.commands, recipe.start.command)):
        raise ValueError("a command of its recipe is empty")
    options = [
        _option(line, lambda place: absolute(place, folder)) for line in packages.pip_options
    ]
    _each("packages", options, values.pip_option(folder))
    packages = replace(
        packages,
        direct=tuple(_located_project(line, folder) for line in packages.direct),
        pip_options=tuple(options),
    )
    channels = tuple(absolute(channel, folder) for channel in recipe.channels)
    return replace(recipe, channels=channels, packages={"": packages})


def _each(key: str, texts: Iterable[str], check: Callable[[str], object]) -> None:
    for text in texts:
        try:
            check(text)
        except ValueError:
            shown = ascii(without_credentials(text))[:80]
            raise ValueError(f"its recipe cannot have {shown} under {key}") from None


def _matching(pattern: str) -> Callable[[str], None]:
    def check(text: str) -> None:
        if not re.fullmatch(pattern, text) or re.search("[\0\r]", text):
            raise ValueError(text)

    return check


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path.parent), path.name)


def _portable_channel(channel: str, beside: Path, folder: Path) -> str:
    if channel.startswith((".", "~")) or os.path.isabs(channel):
        channel = (beside / os.path.expanduser(channel)).resolve().as_uri()
    return relative(without_credentials(channel), folder)


def _portable_project(line: str, folder: Path) -> str:
    wanted = parse_direct(line)
    return replace(wanted, url=relative(unsigned(wanted.url), folder)).line


def _located_project(line: str, folder: Path) -> str:
    return re.sub(r"(?<!\S)\.\.?(?:/[^\s#\[]*)?", lambda m: absolute(m[0], folder), line, count=1)


def _portable_option(line: str, folder: Path) -> str:
    def portable(place: str) -> str:
        url = Path(place).as_uri() if os.path.isabs(place) else without_credentials(place)
        return relative(url, folder)

    return _option(line, portable)


def _option(line: str, change: Callable[[str], str]) -> str:
    option, _, place = line.partition(" ")
    return f"{option} {change(place)}" if place else option
