"""Find the other file systems that are mounted in a folder."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path


def mounts_in(folder: Path) -> list[Path]:
    """The folder itself counts. Windows mounts on junctions, which no deletion follows."""
    if sys.platform == "win32":
        return []
    else:
        try:
            # Only this table shows a folder that is bound to another of the same file system.
            table = Path("/proc/self/mountinfo").read_bytes()
        except OSError:
            return [Path(parent) for parent, _, _ in os.walk(folder) if os.path.ismount(parent)]
        points = (_unescaped(line.split(b" ")[4]) for line in table.split(b"\n") if line)
        return [point for point in points if point.is_relative_to(folder)]


def _unescaped(field: bytes) -> Path:
    return Path(os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), field)))
