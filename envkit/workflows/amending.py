"""Add or swap a few packages in place, and keep that if the checks pass.

Building anew links every file again. This touches only those that differ, under the journal of a
repair, so that the next command takes back one that was killed.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

from envkit.environment.additions import Origins
from envkit.environment.contents import add_to_contents, installed_packages
from envkit.environment.installed import Distribution
from envkit.environment.journal import journal_folders, read_journal
from envkit.environment.record import record_path, record_text
from envkit.installer.cache import probably_cached
from envkit.installer.in_use import check_not_in_use
from envkit.installer.network import Network
from envkit.installer.packages import announce, stage_packages, write_history
from envkit.installer.supply import Supply
from envkit.installer.transaction import exclusive
from envkit.progress import Progress, tell
from envkit.repair import transaction
from envkit.repair.stage import Stage
from envkit.repair.wheels import stage_removal
from envkit.report import Report, Seconds
from envkit.solve.lock import CondaFile, PypiFile, json_lines
from envkit.solve.locked_plan import is_in_stack
from envkit.solve.project_lock import recipe_data, versions_of
from envkit.system import files, interrupts
from envkit.system.records import now
from envkit.workflows.earlier import names_its_recipe
from envkit.workflows.installing import Install, for_sleap
from envkit.workflows.last_checks import remember
from envkit.workflows.present import Present, State


@dataclass(frozen=True)
class Amendment:
    install: Install
    going: tuple[Distribution, ...]
    coming: tuple[CondaFile | PypiFile, ...]
    guard: Callable[[], None]

    def make(
        self,
        check: Callable[[], Report],
        progress: Progress,
        told: Collection[str],
        when_passed: Callable[[Report], None] | None = None,
    ) -> Report | None:
        """None if a conda package turns out to have a script, or to overwrite a file, or if a
        wheel that goes has overwritten another's.

        `told` holds the running programs that the user has been warned of.
        """
        environment, began = self.install.environment, time.monotonic()
        layout = environment.layout
        with exclusive(layout.prefix, in_place=True):
            self.guard()
            check_not_in_use(layout.prefix, told)
            folder = transaction.next_folder(layout)
            try:
                if not (stage := self._staged(folder, progress)):
                    return None
                number = self._apply(stage, folder)
                built, report = time.monotonic(), check()
                report = replace(report, seconds=Seconds(built - began, time.monotonic() - built))
                if not report.passed:
                    return replace(report, rolled_back=True)
                with interrupts.deferred():
                    report = replace(report, revision=number, saved_in=_keep(folder, layout.prefix))
                    remember(environment, report)
            finally:
                with interrupts.deferred():
                    if folder in journal_folders(layout):
                        transaction.take_back(layout, folder)
                    transaction.tidy(layout)
            if when_passed:
                when_passed(report)
        return report

    def _staged(self, folder: Path, progress: Progress) -> Stage | None:
        install, layout = self.install, self.install.environment.layout
        stage, lock = Stage(layout, folder / "new"), install.lock
        if self.coming:
            supply = Supply() if install.offline else Network(lock.pip_options)
            announce(filterfalse(probably_cached, self.coming), supply, progress)
            stage_packages(
                self.coming, layout, stage.root, progress, supply, lock.platform, over_conda=False
            )
        if any(isinstance(file, CondaFile) for file in self.coming):
            write_history(lock, stage.root)
        named = [(each.name, each.folder.stem.partition("-")[2]) for each in self.going]
        stage_removal(stage, layout.site_packages(install.lock.series), named)
        for package in installed_packages(stage.root, wanted=lambda at: at.endswith(".json")):
            paths = {layout.prefix / inner for inner in package.files} - stage.removed
            if any("-post-link." in path.name or os.path.lexists(path) for path in paths):
                return None
        return None if _leaves_a_wrong_file(stage, self.going) else stage

    def _apply(self, stage: Stage, folder: Path) -> int | None:
        """Returns the number of the revision."""
        install, layout = self.install, stage.layout
        number, history = install.history()
        for path, data in history.items():
            stage.write(path, data)
        stage.write(layout.own_files / "lock.json", json_lines(install.stored_lock) + "\n")
        record = replace(install.environment, state="passed")
        stage.write(record_path(layout.prefix), record_text(record))
        transaction.apply(stage, folder, install.revision.action if install.revision else "", now())
        return number


def amendment(present: Present, before: State, install: Install) -> Amendment | None:
    """None if a conda package goes, or something is to be built, or envkit's own files differ."""
    old, new = before.lock, install.lock
    going = {each.name for each in old.pip_packages if each not in new.pip_packages}
    coming = tuple(file for file in new.pypi if file not in old.pypi)
    going |= {file.name for file in coming}
    going |= {each.name for each in before.loose if each not in install.loose}
    wheels = tuple(each for name, each in present.installed.wheels.items() if name in going)
    settings = [
        recipe_data(replace(recipe, packages={}, channels=()), new.platform, Path())
        for recipe in (before.recipe, install.chosen.recipe)
    ]
    lenders = {path.partition("/")[0].lower() for path in before.recipe.spare_libraries}
    layout = present.environment.layout
    fits = (
        names_its_recipe(layout.own_files / "lock.json")  # Else its hooks are old.
        and layout.python.exists()
        and any(file.name == "python" for file in present.installed.conda)
        and {*map(_build, old.conda)} <= {*map(_build, new.conda)}
        and {*new.direct} <= {*old.direct}
        and all(file.filename.endswith(".whl") for file in coming)
        and not any(is_in_stack(name) or name in lenders for name in going)
        and versions_of(present.environment.plan) == versions_of(install.chosen.plan)
        and present.environment.plan.frameworks == install.chosen.plan.frameworks
        and settings[0] == settings[1]
        and before.recipe.smoke_files == install.chosen.recipe.smoke_files
        and for_sleap(present.proved.lock) == for_sleap(new)
    )
    linked = {file.name for file in old.conda}
    conda = (file for file in new.conda if file.name not in linked)
    return (
        Amendment(install, wheels, (*conda, *coming), present.require_unchanged) if fits else None
    )


def _leaves_a_wrong_file(stage: Stage, going: Collection[Distribution]) -> bool:
    """A file that two wheels list stays when one goes, and may have that one's content."""
    prefix, shared = stage.layout.prefix, dict[str, str | None]()
    records = {(each.folder / "RECORD").relative_to(prefix).as_posix() for each in going}
    for package in installed_packages(prefix, wanted=records.__contains__):
        listed = package.files.items()
        shared |= {path: each.sha256 for path, each in listed if prefix / path not in stage.removed}
    others = installed_packages(prefix, wanted=lambda at: bool(shared) and at not in records)
    return any(
        package.files[path].sha256 not in (None, shared[path])
        for package in others
        for path in shared.keys() & package.files.keys()
    )


def _build(file: CondaFile) -> tuple[str, str, str]:
    return file.name, file.version, file.build


def _keep(folder: Path, prefix: Path) -> tuple[Path, ...]:
    """Make the change final. Returns the folder for any replaced file that the user had edited."""
    if not (folder / "journal.json").exists():
        return ()
    changes, origins, saved = read_journal(folder).changes, Origins(prefix), None
    for number, change in enumerate(changes):
        old = folder / "old" / str(number)
        inner = old.relative_to(prefix).as_posix()
        if change.before and not origins.can_be_put_back(inner, old.lstat()):
            saved = saved or files.unused_path(prefix, "saved")
            (saved / change.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old, saved / change.path, follow_symlinks=False)
            tell(f"Your {change.path} is now in {saved}")
    (folder / "journal.json").unlink()
    add_to_contents(
        prefix, (c.path for c in changes if c.after and not c.path.startswith("etc/envkit/"))
    )
    return (saved,) if saved else ()
