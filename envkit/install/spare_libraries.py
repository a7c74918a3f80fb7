"""Lend a wheel the conda copies of system libraries that this machine lacks."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from envkit.system import process
from envkit.system.layout import Layout


def lend_spare_libraries(
    layout: Layout, python: str, spares: Mapping[str, Sequence[str]]
) -> list[Path]:
    """The system's copies are kept where they exist, since they match its display drivers."""
    if sys.platform != "linux" or not spares:
        return []
    present, links = _system_libraries(), []
    for inner, names in spares.items():
        folder = layout.site_packages(python) / inner
        queue = [name for name in names if name not in present] if folder.is_dir() else []
        for name in queue:
            source, link = layout.prefix / "lib" / name, folder / name
            if source.exists() and not os.path.lexists(link):
                link.symlink_to(os.path.relpath(source, folder))
                links.append(link)
    return links


def _system_libraries() -> set[str]:
    try:
        listing = process.run(["/sbin/ldconfig", "-p"], timeout=30).output
    except OSError:
        return set()
    return {line.split()[0] for line in listing.splitlines() if "x86-64" in line}
