"""A repair's files, gathered beside the environment before anything in it is touched."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from envkit.system import files
from envkit.system.layout import Layout


class Stage:
    """Paths are those in the environment. The new files lie under `root`, laid out alike."""

    def __init__(self, layout: Layout, root: Path) -> None:
        self.layout, self.root = layout, root
        self.removed: set[Path] = set()
        root.mkdir(parents=True)

    def place(self, path: Path) -> Path:
        staged = self.root / path.relative_to(self.layout.prefix)
        staged.parent.mkdir(parents=True, exist_ok=True)
        staged.unlink(missing_ok=True)
        return staged

    def write(self, path: Path, content: str | bytes) -> None:
        files.write_file(self.place(path), content)

    def link(self, path: Path, source: Path) -> None:
        """Symbolic links need admin rights on Windows, so there it is a hard link or a copy."""
        if not self.layout.windows:
            self.place(path).symlink_to(os.path.relpath(source, path.parent))
            return
        try:
            os.link(self.outcome(source), self.place(path))
        except OSError:
            shutil.copyfile(self.outcome(source), self.place(path))

    def outcome(self, path: Path) -> Path:
        """Where the file is now that will be at this path once the repair is made."""
        staged = self.root / path.relative_to(self.layout.prefix)
        return staged if os.path.lexists(staged) else path

    def remove(self, path: Path) -> None:
        """With its bytecode, which would otherwise keep its folder alive."""
        path = Path(os.path.normpath(path))
        self.removed.add(path)
        if path.suffix == ".py":
            cached = path.parent / "__pycache__"
            self.removed.update(
                p for p in cached.glob("*.pyc") if p.name.partition(".")[0] == path.stem
            )

    def added(self) -> Iterator[Path]:
        for staged in sorted(self.root.rglob("*")):
            if staged.is_symlink() or staged.is_file():
                yield self.layout.prefix / staged.relative_to(self.root)
