"""Packages that are named on the command line, as in `tensorflow==2.13 scipy`.

One bare word is never taken for a package, since it may be a recipe's name with a slip in it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from envkit.errors import InputError, bad_usage
from envkit.frameworks.model import frameworks
from envkit.progress import listed
from envkit.recipe.load import near_recipe, shipped_names
from envkit.source.envfile.conda_spec import sort_out
from envkit.source.envfile.model import EnvironmentFile, Line, Remarks
from envkit.source.envfile.pip_section import read_pip_section
from envkit.source.given import path_of
from envkit.source.listing import listing, reading, take_python
from envkit.source.model import Reader, Source

COMMAND_LINE = Path("the command line")
"""Stands in messages where a file's path would."""

_SPEC = re.compile(
    r"(?:\S+::)?(?P<name>[A-Za-z0-9_][\w.-]*) *(?:\[[\w, .-]*\])?"
    r"(?P<limit> *(?:[<>=!~;(][^/\\\n]*|@ *[\w+]+://\S+.*))?",
    re.ASCII,
)
# Each of these is also a valid name on PyPI.
_A_FILE = re.compile(r"(?i).*\.(txt|in|ya?ml|toml|json|lock|pack|whl|zip|gz|py|cfg)")
_FOR_CONDA = re.compile(r"\S+::|[\w.-]+ *=(?!=)")


def is_spec(word: str) -> bool:
    found = _SPEC.fullmatch(word.strip())
    return bool(found and not _A_FILE.fullmatch(found["name"]))


def as_one(words: Sequence[str]) -> str:
    """A command's arguments as one source. Line ends join them, since no path holds one."""
    for word in words if len(words) > 1 else ():
        if not is_spec(word):
            raise bad_usage(
                f"{word!r} is not a package, and only packages can be given several at a time",
                "give one recipe, file or folder; a wheel or a project to add goes after --with"
                "\nor put a path that has spaces in quotes",
            )
    return "\n".join(words)


def names_packages(given: str) -> bool:
    if "\n" not in given and os.path.exists(path_of(given)):
        return False
    words = _words(given)
    plain = "\n" not in given and not re.search(r"[<>=@\[]|::", given)
    return not plain and all(map(is_spec, words))


def _words(given: str) -> list[str]:
    if "\n" in given:
        return [word.strip() for word in given.split("\n")]
    try:
        Requirement(given)
    except (InvalidRequirement, RecursionError):
        return given.split()
    return [given.strip()]


def _refuse_a_guess(words: Sequence[str]) -> None:
    """Whoever has registered a slip on PyPI must not get to run code here."""
    for word in words:
        found = _SPEC.fullmatch(word)
        if not found or found["limit"] or "::" in word:
            continue
        name, has_extras = found["name"], "[" in word
        if name.lower() in shipped_names():
            if has_extras:
                continue
            raise bad_usage(
                f"{name} is a recipe, which cannot be given among packages",
                f'give it alone; or for the package of that name, add a version: "{name}>=0"',
            )
        known = any(each.owns(canonicalize_name(name)) for each in frameworks().values())
        near = None if known else near_recipe(name)
        if len(words) == 1 and not known and not near:  # As in `trakcer[gpu]`, for a folder.
            folders = [entry.name for entry in os.scandir() if entry.is_dir()]
            near = next(iter(get_close_matches(name, folders, 1, 0.8)), None)
        if near:
            raise _slip(name, near, f'add a version for the package of that name: "{word}>=0"')
    spaced = "-".join(words)
    if re.fullmatch(r"[\w.-]+-[cg]pu", spaced) and (near := near_recipe(spaced)):
        raise _slip(" ".join(words), near, "give each package a version")


def _slip(typed: str, near: str, otherwise: str) -> InputError:
    advice = f"did you mean {near!r}?\nor {otherwise}"
    return InputError(f"there is no recipe called {typed!r}", fault="bad_recipe", next=advice)


def _parse(given: str, platform: str, remarks: Remarks) -> EnvironmentFile:
    return listed_as(_words(given), platform, remarks)


def listed_as(
    words: Sequence[str], platform: str, remarks: Remarks, *, conda: bool = False
) -> EnvironmentFile:
    """With `conda`, a word is conda's even if pip could read it."""
    lines = (Line(word, COMMAND_LINE, 0) for word in words)
    for_conda, for_pip = sort_out((not (conda or _FOR_CONDA.match(n.text)), n) for n in lines)
    pip = read_pip_section(for_pip, COMMAND_LINE, remarks)
    python = take_python(pip)
    if from_conda := [found.name for found in for_conda if found.name != "python"]:
        remarks.notes.append(f"Taken as conda's, for their = or :: alone: {listed(from_conda)}")
    return listing(COMMAND_LINE, platform, name_of("\n".join(words)), for_conda + python, pip)


def name_of(given: str) -> str:
    """That of the first package."""
    names = [found["name"].lower() for found in map(_SPEC.fullmatch, _words(given)) if found]
    return next((name for name in names if name != "python"), "python")


def _read(given: str, platform: str) -> Source:
    _refuse_a_guess(_words(given))
    return reading(_parse)(given, platform)


READER = Reader(80, names_packages, _read, file=lambda given: COMMAND_LINE)
