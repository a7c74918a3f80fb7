"""What each faults.toml says, as records. docs/contributing.md describes the files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

from envkit.logs.captures import Values, filled
from envkit.system import files

Level = Literal["error", "likely", "symptom", "unsure", "degraded", "warning", "hint", "harmless"]

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Signature:
    level: Level
    source: str
    phrases: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    yields_to: tuple[str, ...] = ()
    outlived_by: tuple[str, ...] = ()
    summary: str = ""
    fix: str = ""
    lines: tuple[str, ...] = ()
    """Messages that are too short for a phrase, and count only as a whole line."""
    on_import: tuple[str, ...] = ()
    """Exceptions that count if they stopped a package's import, and nothing else says why."""

    @property
    def messages(self) -> tuple[str, ...]:
        return (*self.phrases, *self.lines, *map(stopped_import, self.on_import))


def stopped_import(exception: str) -> str:
    """The key under which a scan notes it."""
    return f"{exception} [on import]"


@dataclass(frozen=True)
class FaultText:
    name: str
    meaning: str
    summary: str = ""
    fix: str = ""
    by_hand: str = ""
    """How to do without `envkit doctor --fix`. A fault whose `fix` advises that must have it."""
    recreate: bool = False
    """In an environment that envkit made, it can only mean that something was changed or lost."""
    signatures: tuple[Signature, ...] = ()
    fix_linux: str = ""
    fix_windows: str = ""
    fix_conda: str = ""
    """More steps, which are left out for an environment that is known not to be conda's."""
    fix_conda_linux: str = ""
    explains: tuple[str, ...] = ()
    general: bool = False
    """A check that meets its messages knows better what failed, and keeps its own fault."""

    def cure(self, system: str | None, values: Values | None = None, *, conda: bool = True) -> str:
        """The next steps on "linux" or "windows", or on either, with the names from a log."""
        linux = " ".join(filter(None, [self.fix_linux, self.fix_conda_linux * conda]))
        steps = {"linux": linux, "windows": self.fix_windows}
        own = (
            [steps[system]]
            if system in steps
            else [v and f"On {k.title()}: {v}" for k, v in steps.items()]
        )
        parts = [self.fix, self.by_hand, self.fix_conda * conda, *own]
        return filled(" ".join(filter(None, parts)), values or {})


@cache
def known_faults() -> Mapping[str, FaultText]:
    faults = {}
    for path in sorted(_FOLDER.parent.glob("faults/*/faults.toml")):
        for name, table in _read(path).items():
            signatures = tuple(Signature(**fields) for fields in table.pop("signature", ()))
            faults[name] = FaultText(name, signatures=signatures, **table)
    return MappingProxyType(faults)


@cache
def contexts() -> Mapping[str, tuple[str, ...]]:
    """Phrases that are no fault, but change what another line means."""
    return MappingProxyType(_read(_FOLDER / "contexts.toml"))


def all_phrases() -> list[str]:
    groups = [s.phrases for fault in known_faults().values() for s in fault.signatures]
    return sorted({phrase for group in (*groups, *contexts().values()) for phrase in group})


def all_lines() -> list[str]:
    return [line for f in known_faults().values() for s in f.signatures for line in s.lines]


def _read(path: Path) -> dict[str, Any]:
    return dict(files.frozen(files.parse_toml(files.read_text(path))))
