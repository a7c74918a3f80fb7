"""Refuse an install that cannot fit on the disk, before its download."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from envkit.errors import WorkError
from envkit.installer.cache import File
from envkit.solve.lock import Lock
from envkit.system import folders

# Locks hold no unpacked sizes. Real environments grow 2.3 to 3.5 times, so this refuses only what
# would fail; an install that runs out of space later is rolled back.
GROWTH = 2


def check_space(lock: Lock, missing: Iterable[File], prefix: Path) -> None:
    store, download = folders.cache_dir(), sum(file.size for file in missing)
    require_space(store, GROWTH * download, "move envkit's folders with ENVKIT_HOME")
    if _existing(store).stat().st_dev != _existing(prefix).stat().st_dev:  # Then files are copied.
        require_space(prefix, GROWTH * lock.size, "choose another folder with -p")


def require_space(place: Path, needed: int, otherwise: str) -> None:
    with contextlib.suppress(OSError):
        usage = shutil.disk_usage(_existing(place))
        if usage.total and usage.free < needed:  # Some network file systems report no size.
            raise WorkError(
                f"there is not enough space for {place}",
                fault="disk_full",
                found=f"{usage.free / 1e6:,.0f} MB free",
                needs=f"at least {needed / 1e6:,.0f} MB",
                next=f"free some space (`envkit clean` may help), or {otherwise}",
            )


def _existing(path: Path) -> Path:
    return next((place for place in (path, *path.parents) if os.path.exists(place)), path)
