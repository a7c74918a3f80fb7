"""What can go wrong with a prefix on Windows alone: a path that is too long."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

from envkit.errors import InputError

MAX_PATH = 259
USUAL_DEPTH = 165
"""The longest path that Python opens in a SLEAP environment is 151 characters below the prefix."""


def check_path_length(prefix: Path, depth: int = USUAL_DEPTH) -> None:
    room = MAX_PATH - depth - 1
    if len(str(prefix)) > room and not long_paths_work():
        raise InputError(
            f"{prefix} is too long a path for an environment",
            fault="long_path",
            found=f"{len(str(prefix))} characters",
            needs=f"{room} or fewer, to keep every file within Windows' limit of 260",
            next="choose a shorter folder with -p, such as C:\\envs\\app\n"
            "or have an administrator turn on LongPathsEnabled",
        )


def depth_of(member: str) -> int:
    """How far below the prefix Python will reach for this file of a wheel."""
    if "/include/" in member:
        return 0  # TensorFlow's C++ headers are the deepest files, and nothing opens them.
    bytecode = len("__pycache__/.cpython-310c") if member.endswith(".py") else 0
    return len(f"Lib/site-packages/{member}") + bytecode


def long_paths_work() -> bool:
    if sys.platform == "win32":
        import winreg

        path = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
        return False
    else:
        return True
