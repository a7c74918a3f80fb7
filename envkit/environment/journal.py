"""The record of one repair, written before the repair is made. docs/api.md gives its format."""

from __future__ import annotations

import itertools
import json
import os
import stat
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal

from envkit.system import files, limits, records
from envkit.system.layout import Layout

VERSION = 1
State = Literal["applying", "applied", "undoing"]


@dataclass(frozen=True)
class Change:
    path: str
    """Below the prefix."""
    before: str | None
    after: str | None
    """As `signature` gives it; None for no file."""


@dataclass(frozen=True)
class Journal:
    state: State
    repair: str
    run: str
    """The same for the repairs of one `--fix`, which one `--undo` takes back."""
    changes: tuple[Change, ...]
    made_folders: tuple[str, ...]
    emptied_folders: Mapping[str, int]
    """With their modes."""


def signature(path: Path) -> str | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return f"link {os.readlink(path)}"
    if not stat.S_ISREG(status.st_mode):
        return "folder"
    return f"{stat.S_IMODE(status.st_mode):o} {files.sha256_of(path)}"


def journal_folders(layout: Layout) -> list[Path]:
    """The oldest first. A folder with no journal yet holds only downloads."""
    found = layout.journals.glob("[0-9]*/journal.json")
    return sorted(path.parent for path in found)


def open_folders(layout: Layout) -> list[Path]:
    """The first repair that is being made or taken back, and those that were made on top of it."""
    folders = journal_folders(layout)
    return [*itertools.dropwhile(lambda folder: _state(folder) == "applied", folders)]


def _state(folder: Path) -> State:
    """Each `envkit run` asks, and a journal may list thousands of files."""
    with (folder / "journal.json").open("rb") as file:
        if b'\n "state": "applied",' in file.read(64):
            return "applied"
    return read_journal(folder).state


def write_journal(folder: Path, journal: Journal) -> None:
    text = json.dumps({"version": VERSION, **asdict(journal)}, indent=1)
    files.write_file(folder / "journal.json", text + "\n", durable=True)


def read_journal(folder: Path) -> Journal:
    path = folder / "journal.json"
    advice = f"restore it from a backup; the replaced files are in {folder / 'old'}"
    data = limits.read_versioned(path, limits.JOURNAL, VERSION, advice=advice)
    with files.checking(path, advice):
        journal = records.build(Journal, data)
        for inner in (
            *(c.path for c in journal.changes),
            *journal.made_folders,
            *journal.emptied_folders,
        ):
            parts = PurePosixPath(inner.replace("\\", "/")).parts
            if not parts or ".." in parts or "\0" in inner or PureWindowsPath(inner).anchor:
                raise ValueError(f"{inner!r} is outside the environment")
    return journal
