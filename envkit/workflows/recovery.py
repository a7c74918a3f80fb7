"""Before an environment is used: finish what a killed command left, be it a create or a repair."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from envkit.environment import journal
from envkit.errors import EnvkitError, InputError
from envkit.install.transaction import exclusive, reading, require_finished, unfinished
from envkit.system.layout import Layout


def is_whole(prefix: Path) -> bool:
    """False while a create or a repair is under way. A repair that was killed is taken back."""
    if unfinished(prefix):
        return False
    layout = Layout(prefix)
    if not os.path.isdir(layout.journals):
        return True
    from envkit.repair import transaction  # `envkit run` seldom needs it.

    with contextlib.suppress(InputError):  # A damaged journal costs the undo, and nothing more.
        if journal.open_folders(layout):
            with (
                contextlib.suppress(EnvkitError, OSError),
                exclusive(prefix, in_place=True, wait=0),
            ):
                transaction.take_all_back(layout, journal.open_folders(layout))
            return not journal.open_folders(layout)
    return True


def require_whole(prefix: Path) -> None:
    require_finished(prefix)
    if not is_whole(prefix):
        raise InputError(
            f"{prefix} is halfway through a repair",
            fault="fix_interrupted",
            next="wait for the repair that is running, or run `envkit doctor --undo` on it",
        )


@contextlib.contextmanager
def steady(prefix: Path) -> Iterator[None]:
    """The environment is whole, and no other envkit command changes it during the block."""
    is_whole(prefix)
    with reading(prefix):
        require_whole(prefix)
        yield
