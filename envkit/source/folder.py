"""A project's folder, which stands for the first file in it that says what the project needs."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from envkit.errors import bad_usage
from envkit.progress import listed
from envkit.recipe.load import shipped_names
from envkit.source.given import path_of, with_extras
from envkit.source.model import Reader, Source
from envkit.source.pyproject import SETUPS, lists_dependencies
from envkit.source.read import reader_of

_WITH_EXTRAS = ("pixi.toml", "pyproject.toml", *SETUPS)
_KNOWN = ("environment.yml", "environment.yaml", *_WITH_EXTRAS[:2], "requirements.txt", *SETUPS)
_OTHERS = ("*requirements*.txt", "requirements/*.txt", "*env*.y*ml", "conda*.y*ml")


def _recognises(given: str) -> bool:
    return bool(given) and given.lower() not in shipped_names() and os.path.isdir(path_of(given))


def _files(given: str) -> list[Path]:
    """The one to read comes first."""
    folder, extras = with_extras(given)
    found = [folder / name for name in _KNOWN if os.path.isfile(folder / name)]
    if not found:
        others = sorted(str(path) for pattern in _OTHERS for path in folder.glob(pattern))
        raise bad_usage(
            f"{folder} is a folder with no file that says what to install",
            f"name the file that you mean: {listed(others)}" if others else "name the file itself",
            needs=f"one of {', '.join(_KNOWN)}",
        )

    def rank(path: Path) -> tuple[bool, bool]:
        only_settings = path.name == "pyproject.toml" and not lists_dependencies(path)
        return bool(extras) and path.name not in _WITH_EXTRAS, only_settings

    return sorted(found, key=rank)


def file_in(given: str) -> str:
    """As the user would have typed it."""
    extras = with_extras(given)[1]
    return f"{_files(given)[0]}" + f"[{','.join(extras)}]" * bool(extras)


def _read(given: str, platform: str) -> Source:
    file = file_in(given)
    source = reader_of(file).read(file, platform)
    first, *others = (path.name for path in _files(given))
    note = f"Read from {first}" + f"; name {' or '.join(others)} to read that" * bool(others)
    return replace(source, recipe=replace(source.recipe, notes=(note, *source.recipe.notes)))


READER = Reader(
    5,
    _recognises,
    _read,
    lambda given: reader_of(file_in(given)).platforms(file_in(given)),
    lambda given: _files(given)[0],
)
