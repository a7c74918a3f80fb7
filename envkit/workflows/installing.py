"""The one way from a lock to a checked environment, for every command that builds one.

The installers are imported where they are used, to keep a dry run instant.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envkit.activation.hooks import WITHOUT_ONEDNN, write_hooks, write_startup
from envkit.environment.additions import Additions, UsersPart, users_part
from envkit.environment.contents import noting_what_checks_write, record_contents
from envkit.environment.find import StrPath
from envkit.environment.history import Revision, revisions_of, with_revision
from envkit.environment.home import claim
from envkit.environment.record import Environment, made_by_envkit, read_record, write_record
from envkit.environment.speed import Speed, write_speed
from envkit.errors import InputError
from envkit.frameworks.model import frameworks
from envkit.installer.destination import choose_destination
from envkit.installer.in_use import programs_in
from envkit.installer.supply import Pack, Supply
from envkit.installer.transaction import check_replaceable, exclusive, recover_if_idle, replacing
from envkit.machine.model import Machine, numbers
from envkit.net.urls import local_path
from envkit.progress import Progress
from envkit.recipe.model import ADDED, Recipe
from envkit.recipe.pins import package_name
from envkit.recipe.smoke import write_files
from envkit.report import Report, Seconds
from envkit.solve.lock import DirectProject, Lock, PypiFile, json_lines, lock_data
from envkit.stack.plan import Plan
from envkit.stack.tables import gpu_range, planned
from envkit.system import files
from envkit.system.records import now
from envkit.workflows.last_checks import remember
from envkit.workflows.manage import name_late_packages, nothing_was_added
from envkit.workflows.planning import Chosen, as_locked
from envkit.workflows.solving import chosen_data

if TYPE_CHECKING:
    from envkit.environment.installed import Distribution


@dataclass(frozen=True)
class Install:
    environment: Environment
    chosen: Chosen
    lock: Lock
    machine: Machine
    offline: bool = False
    finish: Callable[[Progress], list[Path]] | None = None
    """For a copy of a report's environment. It takes the place of all that envkit adds to the
    packages, which would cure the fault that is to be seen, and gives the files that it wrote."""
    revision: Revision | None = None
    """What joins the environment's history if the checks pass. Its number is given then."""
    loose: tuple[Distribution, ...] = ()
    """Packages that no lock can hold, and that come over from the earlier environment."""
    keeps_wheels: bool = False
    """Whether the cache's copy will do for a wheel that is no longer at its path."""

    def run(self, progress: Progress, while_waiting: Callable[[], None] = lambda: None) -> None:
        """`while_waiting` is called if Python and the wheels work before CUDA has arrived."""
        from envkit.installer.libraries import lay_out_cuda, lend_spare_libraries
        from envkit.installer.packages import install_packages

        layout = self.environment.layout
        plan = self.chosen.plan
        recipe = self.chosen.recipe
        lock = replace(self.lock, direct=tuple(map(self._by_way_of_the_cache, self.lock.direct)))
        supply = Pack(self.chosen.pack) if self.chosen.pack else Supply() if self.offline else None
        write_record(self.environment)
        files.write_file(layout.own_files / "lock.json", json_lines(self.stored_lock) + "\n")
        if self.finish:
            stamped = install_packages(lock, layout, progress, supply)
            record_contents(layout.prefix, self.finish(progress), stamped)
            return
        write_speed(layout.prefix, Speed(recipe.floors))
        defaults = _cache_size(plan, self.machine) | for_sleap(lock)
        for_xla = [part for part in plan.parts if part.ptxas]
        variables = _variables(plan, recipe)
        # The hooks come first: a prefix that they cannot name is then refused before the download.
        written = write_hooks(layout, variables, cuda=bool(for_xla), defaults=defaults)
        stamped = install_packages(lock, layout, progress, supply, while_waiting)
        written += lay_out_cuda(layout, plan) if any(part.cuda for part in plan.parts) else []
        for path, text in recipe.files.get(plan.platform, {}).items():
            files.write_file(layout.prefix / path, text)
            written.append(layout.prefix / path)
        written += write_files(recipe, layout.smoke)
        written += lend_spare_libraries(layout, plan.python, recipe.spare_libraries)
        libraries = for_xla[0].libraries if for_xla else ()
        written += write_startup(
            layout, plan.python, variables, libraries, defaults, cuda=bool(for_xla)
        )
        record_contents(layout.prefix, written, stamped)

    def _by_way_of_the_cache(self, project: DirectProject) -> DirectProject:
        """People delete a downloaded wheel, or build over it, and `restore` still needs it."""
        from envkit.installer import cache
        from envkit.installer.direct import into_cache

        path = local_path(project.url)
        if not (path and path.suffix == ".whl" and project.sha256):
            return project
        kept = PypiFile(project.name, project.version, path.name, project.sha256, 0)
        with contextlib.suppress(OSError, ValueError), cache.using_cache():
            if path.is_file() and files.sha256_of(path) == project.sha256:
                into_cache(project.name, path)
            elif self.keeps_wheels and cache.is_whole(kept):
                url = cache.cached_path(kept).as_uri()
                return replace(project, url=url, signed_url=url)
        return project

    @cached_property
    def stored_lock(self) -> dict[str, Any]:
        prefix = self.environment.prefix
        return lock_data(self.lock) if self.finish else _with_recipe(self.chosen, self.lock, prefix)

    def history(self) -> tuple[int | None, dict[Path, bytes]]:
        """This install's revision, and the files of the history with it. Call it beforehand."""
        if not self.revision:
            return None, {}
        revision = replace(self.revision, time=now())
        return with_revision(self.environment.prefix, self.stored_lock, revision, self._recovered)

    def _recovered(self, revision: Revision) -> dict[str, Any]:
        from envkit.workflows.present import state_of

        prefix = self.environment.prefix
        state = state_of(revision.lock_file, revision.wishes, read_record(prefix))
        chosen = as_locked(state.source, Machine(state.lock.platform))
        return _with_recipe(chosen, state.lock, prefix)


def _with_recipe(chosen: Chosen, lock: Lock, prefix: Path) -> dict[str, Any]:
    """The lock as an environment keeps it. Its paths are absolute, so a copy works anywhere."""
    whole = chosen_data(chosen, lock, Path(prefix.anchor))
    part = whole.pop("platforms")[lock.platform]
    data = lock_data(lock) | {"recipe": part["recipe"], "versions": part["stacks"][0]["versions"]}
    return data | {key: whole[key] for key in ("version", "smoke_files") if key in whole}


def settle_place(
    usual: str, name: str | None, prefix: StrPath | None, *, dry_run: bool
) -> tuple[str, Path]:
    """The name and the prefix. A place that cannot be used is refused here, before any download."""
    name, target = choose_destination(usual, name, prefix)
    if not dry_run:
        recover_if_idle(target)
    check_replaceable(target)
    return name, target


class Place:
    """A prefix, with what the user has added to the environment that is in it."""

    def __init__(self, prefix: Path, guard: Callable[[], None] = lambda: None) -> None:
        """`guard` raises if the environment is no longer what the plan took it for."""
        self._prefix, self._guard = prefix, guard
        self._users: UsersPart | None = users_part(prefix) if made_by_envkit(prefix) else None
        if self._users:
            self._users = _with_added_requirements(self._users, prefix)
        self.added: Additions | None = self._users.additions if self._users else None
        self.running = programs_in(prefix) if self._users else ()

    def is_agreed(self, ask: Callable[[], bool] | None) -> bool:
        """With no one to ask, an environment that the user has added to is refused."""
        if not ask:
            self.running = ()
        return ask() if ask else nothing_was_added(self._prefix, self._users)

    def replace_with(
        self,
        install: Install,
        check: Callable[[], Report],
        progress: Progress,
        when_passed: Callable[[Report], None] | None = None,
    ) -> Report:
        """An earlier environment comes back if the new one fails, unless that is a report's copy.

        `when_passed` is called while no other command can change the environment.
        """
        from envkit.installer.bytecode import Bytecode

        prefix, is_copy = self._prefix, bool(install.finish)

        def checked() -> Report:
            with noting_what_checks_write(prefix), bytecode.beside_checks():
                return check()

        if self._users:
            name_late_packages(prefix, self._users)
        claim(prefix)
        began = time.monotonic()
        with contextlib.ExitStack() as stack:
            stack.enter_context(exclusive(prefix))
            self._guard()
            number, history = install.history()
            replacement = stack.enter_context(replacing(prefix, self.running))
            bytecode = stack.enter_context(Bytecode(install.environment, install.chosen.recipe))
            install.run(progress, bytecode.begin)
            replacement.bring_packages(install.loose)
            replacement.bring_users_files()
            built, report = time.monotonic(), checked()
            # A hook or a module of the user's may be what broke the earlier environment.
            if not report.passed and not is_copy and replacement.leave_out_what_is_loaded():
                progress.step("Checking again, without the files that you added among the packages")
                report = checked()
            proving = time.monotonic() - built
            if report.passed:
                report = replace(report, revision=number)
                for path, data in history.items():
                    files.write_file(path, data)
                if when_passed:
                    when_passed(report)
            remember(install.environment, report)
            replacement.keep = report.passed or is_copy or not replacement.had_earlier
        return replace(
            report,
            replaces=self.added,
            rolled_back=not replacement.keep,
            seconds=Seconds(time.monotonic() - began - proving, proving),
            carried=replacement.carried,
            saved_in=replacement.saved_in,
        )


def _with_added_requirements(users: UsersPart, prefix: Path) -> UsersPart:
    """What `envkit install` added is in the list of installed files, and is the user's too."""
    named, added = {package_name(title) for title in users.packages}, list[str]()
    with contextlib.suppress(InputError, OSError):
        for revision in revisions_of(prefix)[-1:]:
            wishes = revision.wishes
            added += (*wishes.frameworks, *wishes.conda, *wishes.pypi, *wishes.projects)
    more = (f"{line} (envkit install)" for line in added if package_name(line) not in named)
    return replace(users, packages=(*users.packages, *more))


def _variables(plan: Plan, recipe: Recipe) -> dict[str, str]:
    """A recipe's value replaces the framework's, and its additions to a list follow them."""
    on_gpu = [frameworks()[part.frameworks[0]] for part in plan.parts if part.cuda]
    found = {name: value for framework in on_gpu for name, value in framework.variables.items()}
    for name, value in recipe.variables.items():
        adds = name.endswith(ADDED) and name in found
        found[name] = f"{found[name]}\n{value}" if adds else value
    return found


def _cache_size(plan: Plan, machine: Machine) -> dict[str, str]:
    """Raise the driver's cache to its largest, if it may have to compile the framework's PTX."""
    if (rows := planned(plan)) and (ptx := rows[0].ptx):
        gpus = [gpu.compute_capability for gpu in machine.visible_gpus] or gpu_range(*rows)
        if any(numbers(gpu) >= numbers(ptx) for gpu in gpus):
            return {"CUDA_CACHE_MAXSIZE": str(1 << 32)}
    return {}


def for_sleap(lock: Lock) -> dict[str, str]:
    """It goes by the packages, so that it holds for environment files, locks and packs too."""
    versions = {package.name: package.version for package in (*lock.conda, *lock.pip_packages)}
    on_tensorflow = "sleap" in versions and any(name.startswith("tensorflow") for name in versions)
    return WITHOUT_ONEDNN if on_tensorflow and numbers(versions["sleap"]) < (1, 5) else {}
