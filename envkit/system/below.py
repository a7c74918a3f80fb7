"""Work on thousands of files in one folder, without walking the way from the root for each."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from envkit.system import files


class Below:
    """Names are relative to the folder, and have forward slashes."""

    def __init__(self, folder: Path, descriptor: int | None) -> None:
        self._root, self._descriptor = f"{files.long_form(folder)}{os.sep}", descriptor

    def path(self, name: str) -> str:
        return self._root + name.replace("/", os.sep)

    def stat(self, name: str) -> os.stat_result:
        return os.lstat(self._short(name), dir_fd=self._descriptor)

    def make_folder(self, name: str) -> None:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._short(name), dir_fd=self._descriptor)

    def link(self, name: str, source: Below) -> bool:
        """Make a hard link to the file of this name in `source`. Returns whether that worked."""
        try:
            os.link(
                source._short(name),
                self._short(name),
                src_dir_fd=source._descriptor,
                dst_dir_fd=self._descriptor,
            )
        except OSError:
            return False
        return True

    def _short(self, name: str) -> str:
        return self.path(name) if self._descriptor is None else name


@contextlib.contextmanager
def below(folder: Path) -> Iterator[Below]:
    descriptor = os.open(folder, os.O_RDONLY) if os.name == "posix" else None
    try:
        yield Below(folder, descriptor)
    finally:
        if descriptor is not None:
            os.close(descriptor)
