"""What `create --clone` takes from another environment. That one is only ever read."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from envkit.environment.additions import users_part
from envkit.environment.contents import SMALL, among_packages
from envkit.environment.find import StrPath
from envkit.environment.history import Revision
from envkit.errors import bad_usage
from envkit.installer.rewheel import PYTHON_LINE, can_be_rebuilt, copy_wheel
from envkit.installer.space import require_space
from envkit.progress import Progress, condensed, tell
from envkit.recipe.model import Packages
from envkit.system import files
from envkit.system.layout import Layout
from envkit.workflows.installing import Install
from envkit.workflows.locate import steady
from envkit.workflows.present import Present, State, read_present

_ENVKITS_OWN = ("etc/envkit/", ".envkit-fixes/")


@dataclass(frozen=True)
class Original:
    present: Present
    state: State
    added: tuple[str, ...]
    """This and `edited` are the user's files."""
    edited: tuple[str, ...]
    copied: list[str] = field(default_factory=list)
    """Filled as the files are copied."""

    @property
    def layout(self) -> Layout:
        return self.present.environment.layout

    def require_apart(self, prefix: Path) -> None:
        own, name = self.layout.prefix, self.present.environment.name
        same = prefix.exists() and prefix.samefile(own)
        if same or files.is_inside(prefix, own) or files.is_inside(own, prefix):
            raise bad_usage(
                f"the copy of {name} cannot go in {prefix}, since the original is there",
                "give the copy a name of its own with -n, or another folder with -p",
            )

    def reasons(self) -> Iterator[str]:
        yield f"A copy of {self.present.environment.name}, in {self.layout.prefix}"
        if loose := [f"{each.name} {each.version}" for each in self.state.loose]:
            yield f"Installed by hand, and copied as they are: {', '.join(loose)}"
        if self.added:
            yield f"Your own files are copied: {', '.join(condensed(self.added))}"

    def warnings(self) -> Iterator[str]:
        if self.present.environment.state == "failed":
            yield "The original failed its last checks, so the copy may fail too."
        if self.edited:
            yield f"The copy gets these without your edits: {', '.join(condensed(self.edited))}"
        projects = [*self.state.lock.direct, *(p.origin for p in self.state.loose if p.origin)]
        if shared := [project.name for project in projects if project.editable]:
            yield f"These are editable, so both share one folder of code: {', '.join(shared)}"

    def added_to(self, install: Install) -> Install:
        """The copy has its own launchers, and otherwise what was asked of the original."""
        assert install.revision
        own = install.revision.wishes
        wishes = replace(self.state.wishes, kernel=own.kernel, shortcut=own.shortcut)
        if own.capabilities:
            wishes = replace(wishes, driver=own.driver, capabilities=own.capabilities)
        revision = Revision(0, "", f"create --clone {self.present.environment.name}", wishes)
        return _Cloning(**vars(replace(install, revision=revision)), original=self)

    def copy_into(self, target: Layout, progress: Progress) -> None:
        """What no lock holds. A package with no list of its files counts among the user's."""
        wheels = [*filter(can_be_rebuilt, self.state.loose)]
        if wheels or self.added:
            progress.step("Copying what was added by hand")
        with steady(self.layout.prefix):
            self.present.require_unchanged()
            for package in wheels:
                copy_wheel(package, self.layout, target)
            require_space(
                target.prefix, self._size(), "free some space, or choose a folder with -p"
            )
            for inner in self.added:
                if problem := _copy_file(inner, self.layout, target):
                    tell(f"warning: {inner} was not copied: {problem}")
                else:
                    self.copied.append(inner)

    def _size(self) -> int:
        total = 0
        for inner in self.added:
            with contextlib.suppress(OSError):
                total += (self.layout.prefix / inner).lstat().st_size
        return total


@dataclass(frozen=True, kw_only=True)
class _Cloning(Install):
    original: Original

    def run(self, progress: Progress, while_waiting: Callable[[], None] = lambda: None) -> None:
        super().run(progress, while_waiting)
        self.original.copy_into(self.environment.layout, progress)


def read_original(given: StrPath, progress: Progress, *, offline: bool, kernel: bool) -> Original:
    """`given` is a name, or a path. `kernel` says whether the copy is to have one."""
    is_name = isinstance(given, str) and not re.search(r"[/\\]|^\.\.?$", given)
    present = read_present(str(given), None) if is_name else read_present(None, given)
    # A project that came by hand is copied, not built again: its folder may have changed since.
    by_hand = {change.name for change in present.by_hand if change.source == "direct"}
    python = present.installed.python
    projects = tuple(each for each in python.values() if each.origin and each.name in by_hand)
    rest = {name: each for name, each in python.items() if each not in projects}
    others = replace(present, installed=replace(present.installed, python=rest))
    state = others.with_what_was_done_by_hand(progress, offline=offline)
    state = replace(state, loose=(*state.loose, *projects))
    if state.wishes.kernel and not kernel:  # Nothing else would ask for it at the next update.
        state = state.asking_for(state.packages + Packages(pypi=("ipykernel",)))
        state = replace(state, wishes=replace(state.wishes, pypi=(*state.wishes.pypi, "ipykernel")))
    users = users_part(present.environment.prefix)
    added = tuple(path for path in users.added if not path.startswith(_ENVKITS_OWN))
    return Original(present, state, added, users.changed)


def _copy_file(inner: str, source: Layout, target: Layout) -> str | None:
    """Returns why it cannot be copied. No link is left through which the original could change."""
    old, new = (files.long_form(each.prefix / inner) for each in (source, target))
    try:
        found = old.lstat()
        if os.path.lexists(new) or not files.is_inside(new.parent, files.long_form(target.prefix)):
            return "a package has a file in its place"
        if not os.access(old, os.R_OK) and not stat.S_ISLNK(found.st_mode):
            return "it cannot be read"
        if not stat.S_ISREG(found.st_mode) and not stat.S_ISLNK(found.st_mode):
            return "it is not a file"
    except (FileNotFoundError, PermissionError) as error:
        return error.strerror
    _make_folders(old.parent, new.parent)
    if stat.S_ISLNK(found.st_mode):
        new.symlink_to(_link_for(old, source, target))
        return None
    shutil.copy2(old, new)
    if among_packages(inner) and found.st_size < SMALL:
        _redirect(new, inner, source, target)
    return None


def _make_folders(old: Path, new: Path) -> None:
    """A private folder stays private."""
    if not new.exists():
        _make_folders(old.parent, new.parent)
        new.mkdir(mode=stat.S_IMODE(old.stat().st_mode) | stat.S_IRWXU)


def _link_for(link: Path, source: Layout, target: Layout) -> Path:
    """A link within the original leads within the copy. Any other leads where it did."""
    written = link.readlink()
    place = Path(os.path.normpath(link.parent / written))
    if not place.is_relative_to(source.prefix):
        return place
    return target.prefix / place.relative_to(source.prefix) if written.is_absolute() else written


def _redirect(path: Path, inner: str, source: Layout, target: Layout) -> None:
    """A script gets the copy's Python. Any other mention of the original is the user's to judge."""
    data, old = path.read_bytes(), os.fsencode(source.prefix / "_")[:-1]
    rest = data
    if not target.windows and (first := PYTHON_LINE.match(data)) and old in first[0]:
        python, rest = os.fsencode(shlex.quote(str(target.python))), data[first.end() :]
        files.write_file(path, b"#!/bin/sh\n'''exec' " + python + b" \"$0\" \"$@\"\n' '''\n" + rest)
        shutil.copymode(source.prefix / inner, path)
    if old in rest:
        tell(f"warning: the copy of {inner} still names {source.prefix}")
