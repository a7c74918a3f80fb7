"""How workflows tell a caller what they are doing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_SHOWN, _FEW = 20, 5


class Progress:
    """Hears nothing. Subclass it to show progress; calls may come from several threads."""

    def step(self, text: str) -> None:
        """A new step has begun."""

    def transfer(self, name: str, done: int, total: int) -> None:
        """`done` of the `total` bytes of the download `name` have arrived."""


def tell(text: str) -> None:
    """Say what the user must learn whichever command is running, such as where files have gone.

    It is a warning of the logger `envkit`, which Python prints on stderr unless told otherwise.
    """
    import logging  # Slow to import, and seldom needed.

    logging.getLogger("envkit").warning("%s", printable(text))


def printable(text: str) -> str:
    """Text from packages and recipes must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def listed(names: Iterable[str], most: int = 6) -> str:
    """As in "a, b and 3 more"."""
    unique = [*dict.fromkeys(names)]
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" * (len(unique) > most))


def joined(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def condensed(paths: Sequence[str]) -> list[str]:
    """A long list is shown by folder, so that thousands of frames do not hide one model."""
    lines = list(paths)
    for depth in range(8, 0, -1):
        if len(lines) <= _SHOWN:
            break
        groups: dict[str, list[str]] = {}
        for path in paths:
            groups.setdefault("/".join(path.split("/")[:depth]), []).append(path)
        lines = [
            line
            for folder, group in groups.items()
            for line in (group if len(group) <= _FEW else [f"{folder}/ ({len(group)} files)"])
        ]
    return lines
