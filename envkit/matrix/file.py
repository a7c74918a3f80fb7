"""Read a matrix file. docs/locks.md describes each key."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from envkit.errors import InputError
from envkit.machine.model import parse_capabilities, parse_driver
from envkit.machine.platforms import ALL_PLATFORMS, parse_platform
from envkit.matrix.model import BUILT_IN, USUAL, Matrix, Profile, Rule, Source, matches
from envkit.recipe import values
from envkit.recipe.load import read_toml, shipped_names
from envkit.recipe.schema import check_version
from envkit.recipe.table import Table, suggest
from envkit.source.given import path_of
from envkit.source.specs import names_packages
from envkit.source.unread import is_url
from envkit.system import folders, limits

T = TypeVar("T")

USUAL_NAME = "envkit-matrix.toml"
SHIPPED = folders.recipes_dir() / "matrix.toml"

_TOP = ("version", "recipes", "platforms", "profiles")
_TABLES = ("profile", "exclude", "expect", "runners")
_HOMES = dict.fromkeys(_TOP, "to the top, above the first [table]")


def read_matrix(path: Path) -> Matrix:
    try:
        return _matrix(Table(_parse(path), path))
    except InputError as error:
        # The readers are the recipe's.
        error.fault = "bad_matrix" if error.fault == "bad_recipe" else error.fault
        raise


def is_matrix_file(path: Path) -> bool:
    """A recipe is TOML too, but has no `recipes`."""
    if path.suffix.lower() != ".toml" or not os.path.isfile(path):
        return False
    try:
        return path.name == USUAL_NAME or "recipes" in read_toml(path, limits.MATRIX)
    except InputError:
        return False


def source_at(text: str, beside: Path) -> Source:
    if text.lower() in shipped_names():
        return Source(text.lower(), text.lower())
    path = beside / os.path.expanduser(text)
    if (is_url(text) or names_packages(text)) and not os.path.exists(beside / path_of(text)):
        return Source(" ".join(text.split()), text)
    # A bare word is kept, so that a misspelt name gets a suggestion.
    is_word = re.fullmatch(r"[\w-]+", text) and not os.path.exists(path)
    return Source(text, text if is_word else os.path.abspath(path))


def fault_name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", text.strip().lower()):
        raise ValueError("give the fault as the matrix prints it, such as gpu_arch_unsupported")
    return text.strip().lower()


def _parse(path: Path) -> dict[str, Any]:
    advice = "docs/locks.md has an example of a matrix file"
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist", fault="bad_matrix", next=advice)
    if data := read_toml(path, limits.MATRIX):
        return data
    raise InputError(f"{path} is empty", fault="bad_matrix", next=advice)


def _matrix(top: Table) -> Matrix:
    check_version(top)
    top.allow(_TOP + _TABLES, {})
    recipes = _words(top, "recipes", _not_blank)
    if not recipes:
        raise top.error("recipes", "is missing", 'write recipes = ["environment.yml"]')
    named = top.table("profile")
    custom = {profile.name: profile for profile in (_profile(named, key) for key in named.data)}
    known = BUILT_IN | custom
    profiles = _words(top, "profiles", values.one_of([*known]))
    platforms = _words(top, "platforms", _advising(parse_platform))
    sources = tuple(dict.fromkeys(source_at(text, top.file.parent) for text in recipes))
    names = {
        "recipe": [source.label for source in sources],
        "platform": [*dict.fromkeys((*ALL_PLATFORMS, *platforms))],
        "profile": [*known],
    }
    runners = top.table("runners")
    runners.allow(names["platform"], _HOMES)
    matrix = Matrix(
        sources,
        profiles=tuple(known[name] for name in profiles or [*(p.name for p in USUAL), *custom]),
        exclude=tuple(_rule(table, names, refusal=False) for table in _tables(top, "exclude")),
        expect=tuple(_rule(table, names, refusal=True) for table in _tables(top, "expect")),
        custom=custom,
        runners={key: _words(runners, key, _not_blank) for key in runners.data},
    )
    return replace(matrix, platforms=platforms, promises_platforms=True) if platforms else matrix


def _profile(named: Table, key: str) -> Profile:
    if not re.fullmatch(r"\w[\w.-]{0,63}", key):
        raise named.error(key, "cannot be a profile's name", "use letters, digits, '.' and '-'")
    if key.lower() in BUILT_IN or sum(key.lower() == other.lower() for other in named.data) > 1:
        raise named.error(key, "has the name of another profile", "give it a name of its own")
    table = named.table(key)
    table.allow(("driver", "compute_capability", "glibc"), _HOMES)
    gpus = _words(table, "compute_capability", _advising(_capabilities))
    return Profile(
        key.lower(),
        table.text("driver", "", _advising(parse_driver)) or None,
        parse_capabilities(gpus) if gpus else (),
        table.text("glibc", "", _glibc) or None,
    )


def _tables(top: Table, key: str) -> list[Table]:
    rows = top.data.get(key, [])
    rows = [rows] if isinstance(rows, dict) else rows
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise top.error(key, "must be a list of tables", f"start each with [[{key}]]")
    return [Table(row, top.file, f"{key}[{number}]") for number, row in enumerate(rows, 1)]


def _rule(table: Table, names: dict[str, list[str]], *, refusal: bool) -> Rule:
    # Inside a rule, the top's plurals are a slip of spelling more often than of place.
    table.allow([*names, "fault"] if refusal else [*names], {})
    patterns = {key: _words(table, key, _matching(known)) for key, known in names.items()}
    if not any(patterns.values()):
        raise table.error("recipe", "is missing", "name a recipe, a platform or a profile")
    if refusal and "fault" not in table.data:
        raise table.error("fault", "is missing", 'add it, as in fault = "gpu_arch_unsupported"')
    fault = table.text("fault", "", fault_name)
    return Rule(**{key: found for key, found in patterns.items() if found}, fault=fault)


def _words(table: Table, key: str, clean: Callable[[str], str]) -> tuple[str, ...]:
    """One text or a list of them, without repeats."""
    if key in table.data and not isinstance(table.data[key], list):
        return (table.text(key, "", clean),)
    if table.data.get(key) == []:
        raise table.error(key, "is empty", "name at least one")
    return tuple(dict.fromkeys(table.texts(key, (), clean)))


def _matching(known: Iterable[str]) -> Callable[[str], str]:
    """A rule that can match nothing is a slip, and would quietly test less or more than meant."""

    def clean(text: str) -> str:
        if not any(matches(name, text.strip()) for name in known):
            raise ValueError(suggest(text, known))
        return text.strip()

    return clean


def _advising(parse: Callable[[str], T]) -> Callable[[str], T]:
    def clean(text: str) -> T:
        try:
            return parse(text.strip())
        except InputError as error:
            raise ValueError(error.details["next"]) from None

    return clean


def _capabilities(text: str) -> str:
    return " ".join(parse_capabilities([text]))


def _glibc(text: str) -> str:
    if not re.fullmatch(r"2\.[0-9]{1,2}", text.strip()):
        raise ValueError('write it as `ldd --version` prints it, such as "2.17"')
    return text.strip()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("remove the empty entry")
    return text.strip()
