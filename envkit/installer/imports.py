"""Guess from their text which modules an application imports as it starts. Nothing is run.

The guess decides only what is compiled ahead of time, so a wrong one costs time and nothing else.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

_IMPORT = rb"(?:from +([\w.]+) +)?import +(\([^)]*\)|(?:[\w., *]|\\\r?\n)+)"
# TensorFlow names Keras under `_typing.TYPE_CHECKING`, and does load it. That is not matched.
_NOT_RUN = rb"(def |class |async def |if __name__|if (?:typing\.)?TYPE_CHECKING)"
_DOCSTRING = rb'[ru]?"""(?s:.*?)"""'
# A line's end is much quicker to search for than its start.
_STATEMENT = re.compile(rb"\n([ \t]*)(?:%s|%s|%s)" % (_IMPORT, _NOT_RUN, _DOCSTRING))
_NAME = re.compile(rb"(?:^|,)[\s(\\]*([\w.]+)")


class _Module(NamedTuple):
    name: str
    source: str
    """Empty for a folder with no __init__.py."""
    folder: str = ""
    """Set for a package."""


def sources_to_import(
    folders: Sequence[str],
    first: Sequence[str],
    others: Sequence[str],
    scripts: Iterable[bytes],
    passed_over: Container[str],
) -> Iterator[str]:
    """The files in the folders that these modules and scripts import, directly or not.

    The application is taken to import the packages in `first` before the others. They are given
    last, so that whoever compiles beside it does not do the same work at the same time.
    """
    finder, soon, late = _Finder(folders), list[_Module](), list[_Module]()

    def add(names: Iterable[str]) -> None:
        for module in (module for name in names for module in finder.new_modules(name)):
            if module.source not in passed_over:
                (late if module.name.partition(".")[0] in first else soon).append(module)

    add([*first, *others])
    for script in scripts:
        add(_imported_by(script, in_functions=True))
    while soon or late:
        name, source, folder = (soon or late).pop()
        with contextlib.suppress(OSError), open(source, "rb") as file:
            add(_imported_by(file.read(), name if folder else name.rpartition(".")[0]))
        yield source


def _imported_by(text: bytes, package: str = "", *, in_functions: bool = False) -> Iterator[str]:
    """Full names. In `from a import b`, a.b may turn out to be no module."""
    text, place = b"\n" + text, 0
    while found := _STATEMENT.search(text, place):
        margin, origin, names, block = found.groups()
        place = found.end()
        if block and not in_functions:
            after = re.compile(rb"\n[ \t]{0,%d}[A-Za-z_]" % len(margin)).search(text, place)
            place = after.start() if after else len(text)
        elif names:
            start = f"{_absolute(origin.decode(), package)}." if origin else ""
            if start:
                yield start[:-1]
            for name in _NAME.findall(re.sub(rb"#.*", b"", names)):
                yield start + name.decode()


def _absolute(name: str, package: str) -> str:
    rest = name.lstrip(".")
    if dots := len(name) - len(rest):
        return ".".join(filter(None, [package.rsplit(".", dots - 1)[0], rest]))
    return name


class _Finder:
    """Finds modules in folders, as Python does."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders
        self._listings: dict[str, set[str]] = {}
        self._found: dict[str, _Module | None] = {}

    def new_modules(self, name: str) -> list[_Module]:
        """What importing this name loads, less all that earlier calls have given."""
        if name in self._found:
            return []
        parent, _, last = name.rpartition(".")
        modules = self.new_modules(parent) if parent else []
        above = self._found.get(parent)
        folders = [above.folder] if above and above.folder else () if parent else self._folders
        self._found[name] = module = self._look(name, last, folders)
        return [*modules, module] if module and module.source else modules

    def _look(self, name: str, last: str, folders: Sequence[str]) -> _Module | None:
        for folder in folders:
            listing, path = self._listing(folder), os.path.join(folder, last)
            if last in listing and "__init__.py" in self._listing(path):
                return _Module(name, os.path.join(path, "__init__.py"), path)
            if f"{last}.py" in listing:
                return _Module(name, f"{path}.py")
            if last in listing:
                return _Module(name, "", path)
        return None

    def _listing(self, folder: str) -> set[str]:
        if folder not in self._listings:
            self._listings[folder] = set()
            with contextlib.suppress(OSError):
                self._listings[folder] = set(os.listdir(folder))
        return self._listings[folder]
