"""pip's lines, from any kind of input, with every file that they include."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from envkit.errors import InputError
from envkit.progress import listed
from envkit.recipe.load import read_text
from envkit.source.envfile import pip_line
from envkit.source.envfile.model import FAULT, Dependency, Direct, Line, PipSection, Remarks
from envkit.system import limits

_BUILDS = ("pyproject.toml", "setup.py")
_PASSED_ON = ("--index-url", "--extra-index-url", "--trusted-host", "--no-index", "--pre")
_AS_ENVKIT_DOES = ("--prefer-binary", "--require-hashes", "--upgrade", "--only-binary")
# `pip freeze` lists this in the virtual environments of older Debians and Ubuntus.
_NO_PACKAGE = ("pkg-resources", "==0.0.0")


def read_pip_section(
    lines: Iterable[Line], path: Path, remarks: Remarks, folder: Path | None = None
) -> PipSection:
    """The paths of projects start at `folder`: by default the file's, where conda runs pip."""
    reader = _Reader(path, folder or path.parent, remarks)
    for line in lines:
        for logical in pip_line.logical_lines(line.text, path):
            reader.take(Line(logical.text, line.path, line.number), (), constrains=False)
    if reader.unpinned:
        remarks.warnings.append(
            f"`pip freeze` wrote the folder of a conda build for {listed(reader.unpinned)}, "
            "in place of a version: any version is taken"
        )
    if reader.missing:
        raise absent([*reader.missing, *missing_projects(reader.section.direct)])
    return reader.section


def missing_projects(projects: Iterable[Direct]) -> list[tuple[Line, str]]:
    found = []
    for project in projects:
        path = project.folder_or_file
        if path and not os.path.exists(path):
            found.append((project.line, f"{path} does not exist"))
        elif path and os.path.isdir(path) and not any(os.path.isfile(path / n) for n in _BUILDS):
            found.append((project.line, f"{path} has no {' or '.join(_BUILDS)}"))
    return found


def absent(problems: list[tuple[Line, str]]) -> InputError:
    return InputError(
        problems[0][1],
        fault=FAULT,
        found="\n".join(f"{line}: {problem}" for line, problem in problems[:10]),
        next="use the file where it lies in a whole copy of its project, or correct the path",
    )


def _is_a_conda_build(project: Direct) -> bool:
    path = project.folder_or_file
    built = re.search(r"@ file:///.*_\d{10,}/work\b", project.line.text)
    return bool(built and project.name and path and not os.path.exists(path))


class _Reader:
    def __init__(self, path: Path, folder: Path, remarks: Remarks) -> None:
        self.section = PipSection()
        self.missing: list[tuple[Line, str]] = []
        self.unpinned: list[str] = []
        self._path, self._folder, self._remarks = path, folder, remarks
        self._read: set[tuple[str, bool]] = set()
        self._size = 0

    def take(self, line: Line, within: tuple[str, ...], *, constrains: bool) -> None:
        text, options = pip_line.split(line)
        found = pip_line.parse_requirement(text, line, self._folder) if text else None
        if isinstance(found, Direct) and _is_a_conda_build(found):
            self.unpinned.append(found.name)
            found = Dependency(found.name, line, False, found.name)
        elif isinstance(found, Dependency) and (found.name, found.version) == _NO_PACKAGE:
            self._remarks.notes.append(f"{line} is left out: it is no package")
            return
        hashes = [value for name, value in options if name == "--hash"]
        if hashes:
            self._hashes(found, hashes, line)
        if isinstance(found, Dependency):
            (self.section.constraints if constrains else self.section.requirements).append(found)
        elif found and constrains:
            self._remarks.warnings.append(f"{line} is ignored: a constraint names versions")
        elif found:
            self.section.direct.append(found)
        for name, value in options:
            if name in ("--requirement", "--constraint"):
                self._include(value, line, within, constrains=name == "--constraint")
            elif name != "--hash":
                self._option(name, value, line)

    def _option(self, name: str, value: str, line: Line) -> None:
        section = self.section
        if name == "--editable":
            section.direct.append(pip_line.parse_direct(value, line, self._folder, editable=True))
        elif name in ("--find-links", *_PASSED_ON):
            if name.endswith(("-links", "-url")):
                folder = pip_line.local(value, line.path.parent) if value[0] != "$" else None
                if folder:
                    value = str(folder) if name == "--find-links" else folder.as_uri()
                if folder and not os.path.exists(folder):
                    self._remarks.warnings.append(f"{line} is ignored: {folder} does not exist")
                    return
                if not folder and re.search(r"\s", value):
                    raise line.error(f"{name} takes one address", "give each a line of its own")
            section.options.append(f"{name} {value}".strip())
        elif name == "--no-binary" and re.fullmatch(r"\w[\w.-]*(, ?\w[\w.-]*)*", value):
            section.from_source += [canonicalize_name(n.strip()) for n in value.split(",")]
        elif name not in _AS_ENVKIT_DOES:
            self._remarks.warnings.append(f"{name} is ignored, in {line}")

    def _hashes(self, found: Dependency | Direct | None, hashes: list[str], line: Line) -> None:
        if not all(re.fullmatch("sha256:[0-9a-fA-F]{64}", digest) for digest in hashes):
            raise line.error("envkit checks SHA-256 hashes alone", "write --hash=sha256:DIGEST")
        if not isinstance(found, Dependency):
            advice = "put it after NAME==VERSION, or end a URL with #sha256=DIGEST"
            raise line.error("this --hash belongs to no release", advice)
        requirement = found.name + found.version + (f"; {found.marker}" if found.marker else "")
        options = "".join(f" --hash={digest.lower()}" for digest in hashes)
        self.section.hashes.append(requirement + options)

    def _include(self, where: str, line: Line, within: tuple[str, ...], constrains: bool) -> None:
        path = pip_line.local(where, line.path.parent)
        if path is None:
            advice = "download it, and name the copy here"
            raise line.error("envkit does not fetch requirements files", advice)
        if not os.path.isfile(path):
            problem = "is not a file" if os.path.exists(path) else "does not exist"
            self.missing.append((line, f"{path} {problem}"))
            return
        real, limit = os.path.realpath(path), limits.ENVIRONMENT_FILE
        if real in within:
            circle = " -> ".join(map(os.path.basename, (*within[within.index(real) :], real)))
            raise line.error(f"the files include one another: {circle}", "remove this line")
        if len(within) >= limits.DEPTH:
            raise limit.too_deep(self._path)
        if (real, constrains) in self._read:
            return
        self._read.add((real, constrains))
        text = read_text(path, limit)
        self._size += len(text)
        if self._size > limit.bytes:
            found = f"requirements files that add up to more than {limit.megabytes} MB"
            raise limit.refusal(self._path, found, "smaller files")
        for inner in pip_line.logical_lines(text, path):
            self.take(inner, (*within, real), constrains=constrains)
