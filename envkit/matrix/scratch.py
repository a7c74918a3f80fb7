"""Prefixes that last for one install, and are in no list of environments."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from envkit.environment.home import claim, envs_dirs
from envkit.environment.record import made_by_envkit
from envkit.errors import EnvkitError
from envkit.install.aside import is_vacant
from envkit.install.destination import choose_destination
from envkit.install.transaction import discard, exclusive

# A scratch prefix, or the lock or the half-deleted copy that is kept beside it.
_OURS = re.compile(r"\.?([0-9a-f]{8})(\.envkit-.*)?")


@contextlib.contextmanager
def scratch_prefix() -> Iterator[Path]:
    # Not in the temporary folder: beside the cache, files are linked and programs may run.
    parent = envs_dirs()[0].parent / "matrix"
    _, prefix = choose_destination("", None, parent / os.urandom(4).hex())
    claim(prefix)
    _sweep(prefix.parent)
    with exclusive(prefix):
        try:
            prefix.mkdir()
            yield prefix
        finally:
            discard(prefix, prefix)


def _sweep(parent: Path) -> None:
    """Delete what killed runs left. One that is still running holds its lock."""
    for name in {match[1] for match in map(_OURS.fullmatch, os.listdir(parent)) if match}:
        with contextlib.suppress(EnvkitError, OSError), exclusive(parent / name, wait=0):
            if made_by_envkit(parent / name) or is_vacant(parent / name):
                discard(parent / name, parent / name)
