"""Locks between processes, also on the file systems of clusters, which may have no `flock`."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

if sys.platform != "win32":
    import fcntl

# Lustre mounted without flock, NFS without its lock service, FUSE, and Cray's DVS.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)


@contextlib.contextmanager
def held(path: Path, timeout: float) -> Iterator[None]:
    """Hold a lock file, which exists only meanwhile. Raises TimeoutError; -1 waits for ever."""
    import filelock  # Slow to import, and `envkit run` seldom needs it.

    native = has_flock(path.parent)
    lock = filelock.FileLock(path) if native else filelock.SoftFileLock(path)
    lock.acquire(timeout=timeout)
    try:
        yield
    finally:
        # filelock notices a lock file that was deleted under it. Its other kinds delete their own.
        if native and os.name == "posix":
            with contextlib.suppress(OSError):
                path.unlink()
        lock.release()


def has_flock(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    else:
        import tempfile

        try:
            with tempfile.TemporaryFile(dir=folder, prefix=".envkit-") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno not in _NO_FLOCK
        return True


@contextlib.contextmanager
def folder_held(folder: Path, timeout: float, *, shared: bool) -> Iterator[None]:
    """Hold a folder itself, which needs no right to write. Raises TimeoutError.

    Where a folder cannot be locked, as on Windows, it holds nothing.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            mode, end = fcntl.LOCK_SH if shared else fcntl.LOCK_EX, time.monotonic() + timeout
            while True:
                try:
                    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                    stack.callback(os.close, descriptor)
                    fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
                except BlockingIOError:
                    stack.close()  # The holder may put another folder in its place.
                    if time.monotonic() >= end:
                        raise TimeoutError(str(folder)) from None
                    time.sleep(0.05)
                    continue
                except OSError:
                    pass
                break
        yield
