"""Keep the C library from holding on to memory that envkit has freed."""

import contextlib
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def use_one_heap() -> None:
    """glibc gives each thread a heap of its own, which doubles the memory of a large install.

    Call it before any thread starts, and only in a process that is envkit's own.
    """
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):  # It is not glibc.
            import ctypes

            tune = ctypes.CDLL(None).mallopt
            tune(_ARENA_MAX, 1)
            tune(_MMAP_THRESHOLD, 2 << 20)
            tune(_TRIM_THRESHOLD, 4 << 20)
