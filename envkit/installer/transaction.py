"""Replace or remove an environment so that a failure or a kill never loses the old one.

A conda prefix cannot move, so the old one is put aside and the new one is built in its place.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from envkit.environment.contents import among_packages
from envkit.environment.ownership import require_deletable
from envkit.environment.record import made_by_envkit
from envkit.environment.registry import register, unregister
from envkit.errors import InputError, WorkError
from envkit.installer import aside
from envkit.installer.aside import interrupted_prefixes as interrupted_prefixes
from envkit.installer.aside import unfinished as unfinished
from envkit.installer.clearing import carry
from envkit.installer.in_use import check_not_in_use
from envkit.system import locking
from envkit.system.layout import Layout

if TYPE_CHECKING:
    from envkit.environment.installed import Distribution

PATIENCE = 1.0
"""Seconds. Any command may hold a prefix for a moment, to see whether it needs recovery."""
_FULL = (errno.ENOSPC, errno.EDQUOT)
_DENIED = (errno.EACCES, errno.EPERM, errno.EROFS)


@dataclass
class Replacement:
    prefix: Path
    had_earlier: bool
    keep: bool = False
    carried: tuple[str, ...] = ()
    """The user's files that have been moved into the new environment."""
    saved_in: tuple[Path, ...] = ()
    """Set at the end: the folders with those that have no place in the environment that stays."""

    def bring_packages(self, packages: Iterable[Distribution]) -> None:
        """Give the new environment these packages of the earlier one, which stays whole.

        A package with no list of its files counts as the user's own files, which are carried over.
        """
        for package in packages:
            from envkit.installer import rewheel  # Slow to import, and seldom needed.

            moved = replace(package, folder=self._earlier / package.folder.relative_to(self.prefix))
            if rewheel.can_be_rebuilt(moved):
                rewheel.copy_wheel(moved, Layout(self._earlier), Layout(self.prefix))

    def bring_users_files(self) -> None:
        """Call it before the checks, which must see the environment as it will be used."""
        if self.had_earlier:
            self.carried = (*carry(self._earlier, self.prefix, all_of_them=True),)

    def leave_out_what_is_loaded(self) -> bool:
        """Take back the carried hooks, modules and programs. Returns whether there were any."""
        if not any(map(among_packages, self.carried)):
            return False
        carry(self.prefix, self._earlier, all_of_them=True)
        self.carried = (*carry(self._earlier, self.prefix, all_of_them=False),)
        return True

    @property
    def _earlier(self) -> Path:
        return aside.beside(self.prefix, "old")


@contextlib.contextmanager
def exclusive(prefix: Path, *, in_place: bool = False, wait: float | None = None) -> Iterator[None]:
    """Hold the prefix against other envkit commands, and finish what a killed one left.

    Work that is `in_place` needs no right to write beside the prefix.
    """
    lock, wait = aside.beside(prefix, "lock"), PATIENCE if wait is None else wait
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locking.held(lock, wait))
        except TimeoutError:
            raise _busy(prefix) from None
        except OSError as error:
            # With no lock file there is no holder, and a full disk is when people remove things.
            if os.path.lexists(lock) or error.errno not in _FULL + _DENIED * in_place:
                raise _cannot_write(prefix) if error.errno in _DENIED else error from None
        try:
            stack.enter_context(locking.folder_held(prefix, wait, shared=False))
        except TimeoutError:
            raise _busy(prefix) from None
        aside.recover(prefix)
        yield


@contextlib.contextmanager
def reading(prefix: Path) -> Iterator[None]:
    """Keep commands that change a prefix out of it. Any number may read it at once."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locking.folder_held(prefix, PATIENCE, shared=True))
        except TimeoutError:
            raise _busy(prefix) from None
        require_finished(prefix)
        yield


def require_finished(prefix: Path) -> None:
    if unfinished(prefix):
        advice = "wait for the create that is running, or create it again"
        raise InputError(f"{prefix} is not completely installed", fault="incomplete", next=advice)


def recover_if_idle(prefix: Path) -> None:
    """For commands that only read: finish what a killed one left."""
    if aside.has_leftovers(prefix):
        with contextlib.suppress(WorkError, OSError), exclusive(prefix, wait=0):
            _forget_if_gone(prefix)


def check_replaceable(prefix: Path) -> None:
    if made_by_envkit(prefix):
        require_deletable(prefix)
    elif not aside.is_vacant(prefix):
        raise InputError(
            f"{prefix} is not empty, and envkit did not make it",
            fault="not_ours",
            next="choose another name with -n, or an empty folder with -p",
        )


@contextlib.contextmanager
def replacing(prefix: Path, told: Collection[str] = ()) -> Iterator[Replacement]:
    """Offer an empty prefix. Unless told to keep the result, put back what was there.

    `told` holds the running programs that the user has been warned of.
    """
    check_replaceable(prefix)
    replacement = Replacement(prefix, had_earlier=made_by_envkit(prefix))
    if replacement.had_earlier:
        check_not_in_use(prefix, told)
    try:
        register(prefix)
        aside.begin(prefix)
        yield replacement
    finally:
        if replacement.keep:
            replacement.carried += (*aside.keep(prefix),)
        else:
            aside.take_back(prefix)
            replacement.carried = ()
        replacement.saved_in = tuple(r.folder for r in aside.empty_trash(prefix) if r.users_files)
        _forget_if_gone(prefix)


def discard(folder: Path, prefix: Path) -> None:
    """Delete a folder so that no half of it is ever left under its own name."""
    aside.to_trash(folder, prefix)
    aside.empty_trash(prefix)


def _forget_if_gone(prefix: Path) -> None:
    if not made_by_envkit(prefix) and aside.is_vacant(prefix):
        unregister(prefix)


def _busy(prefix: Path) -> WorkError:
    advice = "wait for it to finish, then run the command again"
    if not locking.has_flock(prefix.parent):  # Then a lock of another host never expires.
        advice += f"\nif none is running on any machine, delete {aside.beside(prefix, 'lock')}"
    return WorkError(f"another envkit is at work on {prefix}", fault="busy", next=advice)


def _cannot_write(prefix: Path) -> WorkError:
    return WorkError(
        f"cannot write in {prefix.parent}",
        fault="permission_denied",
        cause="envkit keeps a lock, and any earlier environment, beside the prefix",
        next="choose a prefix inside a folder of your own, with -p",
    )
