"""Keep the command working when a standard stream is closed, full, or has lost its reader."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import Any, TextIO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Output(io.FileIO):
    """A write that fails is dropped, so that the work, and its rollback, can go on."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = self.failure or error
            return len(data)


def steady_streams() -> None:
    for number, (name, mode) in enumerate((("stdin", "r"), ("stdout", "w"), ("stderr", "w"))):
        stream = getattr(sys, name)
        if stream is None:  # Otherwise the next file to be opened would take the stream's number.
            opened = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(os.dup2(opened, number) if opened != number else number, True)
            setattr(sys, name, open(number, mode, closefd=False))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # A console may lack a letter in a path, and an answer may be in any encoding.
            stream.reconfigure(errors="backslashreplace")
            # Windows' console has a class of its own, and is neither closed nor full.
            if number and isinstance(getattr(stream.buffer, "raw", stream.buffer), io.FileIO):
                setattr(sys, name, _forgiving(stream))


def lost_output() -> OSError | None:
    """Why standard output could not take the result. A reader that has left is no failure."""
    sys.stdout.flush()
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    failure = raw.failure if isinstance(raw, _Output) else None
    return failure if failure and failure.errno in _NO_ROOM else None


def wants_plain_text() -> bool:
    return bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"


def _forgiving(stream: io.TextIOWrapper) -> TextIO:
    raw = _Output(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True
    )
