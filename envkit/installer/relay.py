"""Let a reader that expects a finished file follow one that is still being written."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from envkit.system import files

_BLOCK = 1 << 20


@contextlib.contextmanager
def relayed(growing: Path, finished: threading.Event) -> Iterator[Path]:
    """A named pipe with the file's name, which can be opened once. Only Linux has it.

    It ends when `finished` is set and all bytes are through. The reader must check what it got,
    since the file may have been begun again meanwhile.
    """
    if sys.platform != "linux":
        raise OSError("this system cannot send a file into a pipe")
    import fcntl

    def send(pipe: Path) -> None:
        with contextlib.suppress(OSError), pipe.open("wb", buffering=0) as target:
            pipe.unlink()  # A second reader would wait for ever.
            with contextlib.suppress(OSError):
                fcntl.fcntl(target, fcntl.F_SETPIPE_SZ, _BLOCK)
            with growing.open("rb", buffering=0) as source:
                while True:
                    last = finished.is_set()
                    if not os.sendfile(target.fileno(), source.fileno(), None, 1 << 30):
                        if last:
                            return
                        finished.wait(0.05)

    with files.scratch_folder() as folder:
        os.mkfifo(pipe := folder / growing.name)
        threading.Thread(target=send, args=[pipe], daemon=True).start()
        try:
            yield pipe
        finally:
            finished.set()
            with contextlib.suppress(OSError):  # If no reader came, the sender still waits for one.
                os.close(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
