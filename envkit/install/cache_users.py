"""Many commands may use the cache at once; `clean` needs it alone."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from envkit.errors import WorkError
from envkit.system import folders, locking

USERS = "users"


@contextlib.contextmanager
def using_cache() -> Iterator[None]:
    """Each user holds a lock of its own, since Windows and NFS have no dependable shared ones."""
    folder = folders.cache_dir() / USERS
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with locking.held(folder / "gate", -1):
            stack.enter_context(locking.held(folder / f"user-{os.urandom(8).hex()}", -1))
        yield


@contextlib.contextmanager
def alone_in_cache() -> Iterator[None]:
    folder = folders.cache_dir() / USERS
    folder.mkdir(parents=True, exist_ok=True)
    with locking.held(folder / "gate", -1):
        try:
            for user in folder.glob("user-*"):
                with locking.held(user, 0):  # One that was killed has left its file.
                    pass
        except TimeoutError:
            advice = "wait for it to finish, then run the command again"
            raise WorkError(
                "another envkit is using the cache", fault="busy", next=advice
            ) from None
        yield
