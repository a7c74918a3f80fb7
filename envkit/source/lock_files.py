"""Tell a lock from any other source, and read it in whichever format it is."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from envkit.solve.lock import ADVICE, VERSION
from envkit.system import files, folders, limits

if TYPE_CHECKING:
    from envkit.solve.project_lock import ProjectLock


def lock_named(source: str | os.PathLike[str]) -> Path | None:
    """The source's path, if it is a lock."""
    path = Path(os.path.expanduser(source))
    if path.suffix.lower() not in (".json", ".yml", ".yaml", ".lock") or not os.path.isfile(path):
        return None
    if not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        head = files.decode(file.read(1 << 16))
    if path.suffix.lower() == ".json":  # conda also exports environments as JSON.
        return path if '"platforms"' in head or '"dependencies"' not in head else None
    keys = set(re.findall(r"(?m)^(\w+)[ \t]*:", head))
    return path if "dependencies" not in keys and _is_conda_lock(keys, head) else None


def lock_beside(source: Path) -> Path:
    """Where `envkit lock` writes by default, and `create` looks."""
    return source.with_name(f"{source.stem}.lock.json")


def is_shipped(source: Path) -> bool:
    return source.parent.parent == folders.recipes_dir()


def read_any_lock(path: Path) -> ProjectLock:
    # Imported here, to keep instant a dry run that meets no lock file.
    from envkit.solve.project_lock import parse_project

    text = limits.read_text(path, limits.LOCK)
    if path.suffix.lower() != ".json" and not text.lstrip().startswith("{"):
        from envkit.solve.conda_lock_read import read_conda_lock

        return read_conda_lock(text, path)
    limits.check_json_depth(text, path, limits.LOCK)
    data = files.parse_versioned(text, path, VERSION, advice=ADVICE)
    if "platform" not in data:
        return parse_project(data, path)
    from envkit.source.single_lock import read_single_lock

    return read_single_lock(data, path)


def _is_conda_lock(keys: set[str], head: str) -> bool:
    """A conda recipe's meta.yaml has `package` too, and pixi.lock has `version`."""
    return "metadata" in keys or ("package" in keys and "manager:" in head)
