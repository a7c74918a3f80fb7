"""Get one file into its entry of the cache."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from envkit.errors import WorkError
from envkit.install import cache
from envkit.install.cache import File
from envkit.install.supply import Supply
from envkit.system import files, locking


def has_hash(file: File, path: Path) -> bool:
    return files.sha256_of(path) == file.sha256


@contextlib.contextmanager
def taking_turns(file: File, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold a file's entry against other processes. `waiting` can end the wait by raising."""
    cache.entry(file).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        while True:
            waiting()
            with contextlib.suppress(TimeoutError):
                stack.enter_context(locking.held(cache.entry(file) / "lock", 0.5))
                break
        yield


def obtain(
    file: File,
    supply: Supply,
    report: Callable[[int], None],
    accept: Callable[[Path], bool],
) -> None:
    """Offer copies of the file to `accept`, which checks the hash, until it takes one."""
    part, offered, failure = cache.part_path(file), False, None
    if part.exists() and part.stat().st_size == file.size:
        if accept(part):
            return
        part.unlink()
    for copy in supply.copies(file):
        # What an earlier run left is tried first, and then a fresh copy.
        for _ in range(2 if part.exists() else 1):
            try:
                copy(part, report)
            except WorkError as error:
                failure = failure or error
                break
            if accept(part):
                return
            offered = True
            part.unlink()
    raise failure or (supply.wrong_hash(file) if offered else supply.lacks(file))
