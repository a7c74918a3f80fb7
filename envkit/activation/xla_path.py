"""Write the data directory so that XLA reads it back as the same folder."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from envkit.errors import InputError
from envkit.system.layout import Layout


def data_dir_argument(layout: Layout) -> str:
    """XLA splits XLA_FLAGS at spaces and eats backslashes inside double quotes, so single quotes
    are the one form that carries every path. The prefix must exist."""
    prefix = spelled_for_xla(layout.prefix)
    if prefix is None:
        raise InputError(
            f"{layout.prefix} cannot hold a GPU environment",
            fault="bad_prefix",
            cause="TensorFlow on Windows misreads letters outside ASCII in XLA_FLAGS, "
            "and this drive keeps no short names that could stand in for them",
            next="choose a folder with an ASCII name, with -p",
        )
    path = str(Layout(prefix).data_dir)
    return f"'{path}'" if re.search(r"\s", path) else path


def spelled_for_xla(folder: Path) -> Path | None:
    """On Windows, XLA gets XLA_FLAGS in the ANSI code page and reads it as UTF-8. Only ASCII
    survives that, so each other name in the path gives way to its 8.3 short name."""
    if sys.platform == "win32":
        import ctypes

        spelled = Path(folder.anchor)
        for name in folder.parts[1:]:
            short = ctypes.create_unicode_buffer(32768)
            if not name.isascii():
                ctypes.windll.kernel32.GetShortPathNameW(str(spelled / name), short, len(short))
            spelled /= Path(short.value).name or name
        return spelled if str(spelled).isascii() else None
    else:
        return folder
