"""What an environment file says, with the line on which it says it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from envkit.errors import InputError

FAULT = "bad_environment_file"


@dataclass(frozen=True)
class Line:
    text: str
    path: Path
    number: int
    """0 where there is none to name."""

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 120 else f"{self.text[:117]}..."
        return f"`{text}` ({self._place(self.path.name)})"

    def _place(self, file: object) -> str:
        return f"{file}, line {self.number}" if self.number else str(file)

    def error(self, problem: str, advice: str) -> InputError:
        where = self._place(self.path)
        return InputError(f"{where}: {problem}", fault=FAULT, found=self.text[:200], next=advice)


@dataclass(frozen=True)
class Dependency:
    name: str
    line: Line
    conda: bool
    spec: str
    """In the form that the solver is given."""
    version: str = ""
    """In its manager's own syntax; empty for any."""
    build: str = ""
    channel: str = ""
    extras: frozenset[str] = frozenset()
    marker: str = ""


@dataclass(frozen=True)
class Direct:
    """A project that pip takes from a path or a URL."""

    line: Line
    spec: str
    name: str = ""
    folder_or_file: Path | None = None
    extras: frozenset[str] = frozenset()
    marker: str = ""


@dataclass
class PipSection:
    requirements: list[Dependency] = field(default_factory=list)
    constraints: list[Dependency] = field(default_factory=list)
    direct: list[Direct] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    from_source: list[str] = field(default_factory=list)
    hashes: list[str] = field(default_factory=list)
    """Requirements, each with its `--hash` options."""


@dataclass
class Remarks:
    """What the user is told of how the file was read."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class EnvironmentFile:
    """The file as it is on one platform."""

    path: Path
    platform: str
    name: Line | None
    prefix: Line | None
    channels: list[Line]
    platforms: list[Line]
    conda: list[Dependency]
    pip: PipSection
    variables: dict[str, Line]
