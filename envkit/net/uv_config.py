"""The user's uv settings. uv is started only where there are some, and once for each state."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from envkit.errors import InputError
from envkit.net.uv import run_configured_uv, run_uv
from envkit.system import files, folders, limits

_ABOUT_INDEXES = re.compile(r"UV_.*(INDEX|FIND_LINKS|CONFIG).*")


@dataclass(frozen=True)
class UvIndexes:
    main: tuple[str, ...] = ()
    """Empty when it is the public one."""
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()


def uv_indexes() -> UvIndexes:
    state = [f"{k}={v}" for k, v in sorted(os.environ.items()) if _ABOUT_INDEXES.fullmatch(k)]
    for path in (_user_file(), *_system_files()):
        with contextlib.suppress(OSError):
            state.append(limits.read_text(path, limits.SETTINGS))
    return _configured(tuple(state)) if state else UvIndexes()


@cache
def public_index() -> str:
    return _ask_uv(configured=False)["--index-url"][0]


def read_uv_file() -> dict[str, Any]:
    """The user's uv.toml, for the few settings that uv does not print."""
    path = _user_file()
    with contextlib.suppress(OSError, files.TomlError):
        data = limits.load_toml(limits.read_text(path, limits.SETTINGS), path, limits.SETTINGS)
        return {**data, **(data["pip"] if isinstance(data.get("pip"), dict) else {})}
    return {}


@cache
def _configured(state: tuple[str, ...]) -> UvIndexes:
    found = _ask_uv(configured=True)
    main = tuple(url for url in found["--index-url"] if url != public_index())
    return UvIndexes(main, tuple(found["--extra-index-url"]), tuple(found["--find-links"]))


def _user_file() -> Path:
    config = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME")
    named = os.environ.get("UV_CONFIG_FILE")
    return Path(named) if named else Path(config or Path.home() / ".config", "uv/uv.toml")


def _system_files() -> list[Path]:
    if sys.platform == "win32":
        places = [f"{os.environ.get('SYSTEMDRIVE', 'C:')}/ProgramData"]
    else:
        places = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    return [Path(place, "uv/uv.toml") for place in places]


def _ask_uv(*, configured: bool) -> dict[str, list[str]]:
    """uv prints the indexes that its variables and files add up to, its default included."""
    run = run_configured_uv if configured else run_uv
    arguments = ["pip", "compile", "-", "--emit-index-url", "--emit-find-links", "--no-header"]
    options = ["--offline", "--python", sys.executable]
    # An empty folder, so that no project's pyproject.toml takes part.
    with tempfile.TemporaryDirectory() as empty:
        store = str(folders.tool_cache() / "uv")
        env = {**os.environ, "UV_CACHE_DIR": store} if configured else {}
        finished = run(*arguments, *options, cwd=Path(empty), env=env)
    if finished.code != 0:
        raise InputError(
            "uv cannot read its settings",
            fault="bad_settings",
            cause=finished.errors,
            next="correct uv.toml or the UV_ variable that it names",
        )
    found = defaultdict(list)
    for line in finished.output.splitlines():
        option, _, value = line.strip().partition(" ")
        found[option].append(value)
    return found
