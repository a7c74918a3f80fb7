"""The proved states of an environment. docs/api.md gives the format.

Each is a copy of the lock that the environment had then, with one more key, `revision`.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from envkit.environment.record import FROM_REPORT, record_if_readable
from envkit.errors import EnvkitError, InputError
from envkit.progress import tell
from envkit.solve.lock import ADVICE, json_lines
from envkit.solve.lock import VERSION as LOCK_VERSION
from envkit.system import files, limits, records
from envkit.system.layout import Layout

VERSION = 1


@dataclass(frozen=True)
class Wishes:
    """What the user has asked for, beyond what the lock shows."""

    source: str = ""
    """The name of a shipped recipe, or the file that `create` was given. Empty if not known."""
    shipped: bool = False
    conda: tuple[str, ...] = ()
    pypi: tuple[str, ...] = ()
    """This and `conda` hold the requirements that were added to the source's."""
    projects: tuple[str, ...] = ()
    """The names of the folders, files and repositories that were added."""
    frameworks: tuple[str, ...] = ()
    """Those that were added."""
    removed: tuple[str, ...] = ()
    """The names of the source's packages that were taken out."""
    kernel: bool = False
    shortcut: bool = False
    driver: str | None = None
    capabilities: tuple[str, ...] = ()
    """This and `driver` describe the machine for which the stack was chosen."""


@dataclass(frozen=True)
class Revision:
    number: int
    time: str
    action: str
    """The command that led to it, such as `install scipy`."""
    wishes: Wishes
    changes: tuple[str, ...] = ()
    lock_file: Path = field(default=Path(), compare=False)
    """Where its lock was read. It is not stored."""


def revisions_of(prefix: Path) -> tuple[Revision, ...]:
    """The oldest first. Empty for an environment that has never passed its checks.

    Where the newest has no readable file, the environment's own lock stands for it. That is how one
    from before there were revisions comes to have revision 1.
    """
    paths, found = _paths(prefix), []
    for number, path in paths.items():
        try:
            found.append(_read(path, number))
        except InputError as error:
            if error.fault == "format_too_new":
                raise
            tell(f"warning: {error.message}")
    newest = max(paths, default=1)
    if not found or found[-1].number != newest:
        found += filter(None, [_from_its_lock(prefix, newest, found[-1] if found else None)])
    return tuple(found)


def with_revision(
    prefix: Path,
    lock: Mapping[str, Any],
    new: Revision,
    with_recipe: Callable[[Revision], Mapping[str, Any]],
) -> tuple[int, dict[Path, bytes]]:
    """The number that `new` gets, and every file of the history once it is part of that.

    A state that is the same as the last keeps its number. Nothing is written. `with_recipe` gives
    the lock of an environment from an earlier release, while the record that it needs is there.
    """
    kept = {path: path.read_bytes() for path in _paths(prefix).values()}
    number = max(_paths(prefix), default=0)
    for last in revisions_of(prefix)[-1:]:
        with contextlib.suppress(EnvkitError, OSError):
            number = last.number
            then: Mapping[str, Any] = _document(last.lock_file)
            then = then if "recipe" in then else with_recipe(last)
            if last.lock_file not in kept:
                kept[_path(prefix, number)] = _text(then, last)
            if _state(then) == _state(lock) and last.wishes == new.wishes:
                return number, kept
    number += 1
    return number, kept | {_path(prefix, number): _text(lock, replace(new, number=number))}


def _state(lock: Mapping[str, Any]) -> str:
    keys = lock.keys() - {"request", "revision"}
    return json.dumps({key: lock[key] for key in keys}, sort_keys=True)


def _path(prefix: Path, number: int) -> Path:
    return Layout(prefix).own_files / "revisions" / f"{number}.json"


def _paths(prefix: Path) -> dict[int, Path]:
    found = _path(prefix, 1).parent.glob("*.json")
    return dict(sorted((int(path.stem), path) for path in found if path.stem.isdecimal()))


def _document(path: Path) -> dict[str, Any]:
    return limits.read_versioned(path, limits.LOCK, LOCK_VERSION, advice=ADVICE)


def _text(lock: Mapping[str, Any], revision: Revision) -> bytes:
    about = {key: value for key, value in asdict(revision).items() if key != "lock_file"}
    return (json_lines({**lock, "revision": {"version": VERSION, **about}}) + "\n").encode()


def _read(path: Path, number: int) -> Revision:
    with files.checking(path, ADVICE):
        about = json.dumps(_document(path)["revision"])
        data = files.parse_versioned(about, path, VERSION, advice=ADVICE)
        return replace(records.build(Revision, data), number=number, lock_file=path)


def _from_its_lock(prefix: Path, number: int, before: Revision | None) -> Revision | None:
    own, record = Layout(prefix).own_files, record_if_readable(prefix)
    if not record or record.recipe == FROM_REPORT:
        return None
    if record.state != "passed" and number == 1 and not (own / "proof.json").exists():
        return None
    wishes = before.wishes if before else Wishes()
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        report = json.loads((own / "proof.json").read_bytes())["report"]
        if not before:
            shipped, machine = report["download"]["source"] == "shipped lock", report["machine"]
            cards = tuple(str(gpu["compute_capability"]) for gpu in machine["gpus"])
            wishes = Wishes(record.recipe * shipped, shipped, driver=machine["driver"])
            wishes = replace(wishes, capabilities=cards)
    wishes = replace(wishes, kernel=record.kernel, shortcut=record.shortcut)
    return Revision(number, record.created, "create", wishes, lock_file=own / "lock.json")
