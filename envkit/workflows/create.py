"""From a recipe to a proved environment."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from envkit.environment.additions import users_part
from envkit.environment.contents import noting_what_checks_write
from envkit.environment.find import StrPath
from envkit.environment.home import claim
from envkit.environment.record import Environment, made_by_envkit, record_if_readable
from envkit.environment.registry import register
from envkit.errors import InputError
from envkit.install.destination import choose_destination, destination_warnings
from envkit.install.in_use import in_use_warning, programs_in
from envkit.install.supply import Supply, pack_named
from envkit.install.transaction import check_replaceable, exclusive, recover_if_idle, replacing
from envkit.launchers.entries import check_shortcut, remove_launchers, write_launchers
from envkit.machine.detect import detect_machine
from envkit.machine.host import host_platform
from envkit.machine.model import Machine
from envkit.progress import Progress
from envkit.recipe.model import Recipe
from envkit.report import Download, Report, Seconds
from envkit.solve.lock import Lock
from envkit.stack.plan import Plan
from envkit.workflows.build import build
from envkit.workflows.guard import translate_errors
from envkit.workflows.manage import name_late_packages, nothing_was_added
from envkit.workflows.prepare import Chosen, Origin, choose_stack, known_lock, lock_for, plan_for
from envkit.workflows.unchanged import cached_report, keep_proof, request_digest


@translate_errors()
def create(
    source: StrPath,
    *,
    name: str | None = None,
    prefix: StrPath | None = None,
    machine: Machine | None = None,
    dry_run: bool = False,
    require_gpu: bool = False,
    kernel: bool = False,
    shortcut: bool = False,
    with_packages: Sequence[str] = (),
    fresh: bool = False,
    offline: bool = False,
    force: bool = False,
    confirm: Callable[[Report], bool] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Install a recipe, an environment file, a lock or a pack, and run every check.

    `confirm` sees the plan before anything is downloaded; if it declines, the plan is returned.
    Without it, an environment to which the user has added something is not replaced.
    A replacement carries the user's files over, or moves them to a folder beside the prefix.
    One that passed this very create, and has not changed since, is left alone unless `force`.
    """
    progress = progress or Progress()
    machine = machine or detect_machine()
    chosen, supply = _choose(source, machine, require_gpu, with_packages, fresh, offline)
    recipe, plan = chosen.recipe, chosen.plan
    if name is None and prefix is None and recipe.prefix:
        prefix = recipe.prefix
    name, target = choose_destination(recipe.name, name, prefix)
    warnings = destination_warnings(target, machine)
    plan = replace(plan, warnings=plan.warnings + warnings)
    if not dry_run:
        _require_host(machine)
        recover_if_idle(target)
    check_replaceable(target)
    earlier = record_if_readable(target)
    environment = _describe(name, target, recipe, plan, kernel, shortcut, earlier)
    known = None if fresh else known_lock(chosen, machine)
    asked = _digest_of(chosen, known, environment, machine, require_gpu)
    # What a folder or a branch holds may have changed under the same name.
    moving = with_packages or chosen.request.packages.direct or (known and known[0].direct)
    if not (dry_run or force or fresh or moving) and (proved := cached_report(asked, target)):
        register(target)  # The earlier create may have been killed before these two steps.
        return replace(proved, machine=machine, launchers=write_launchers(environment))
    if supply and dry_run and not known:
        return Report("planned", name, target, plan, machine)
    lock, origin = lock_for(
        chosen, machine, progress, kernel=environment.kernel, fresh=fresh, offline=bool(supply)
    )
    said = plan_for(chosen, lock, origin, machine)
    plan = replace(said, warnings=said.warnings + warnings)
    environment = replace(environment, plan=plan)
    unsized = sum(not file.size for file in lock.downloads)
    unsized += sum(not project.url.startswith("file:") for project in lock.direct)
    download = Download(lock.size, len(lock.conda), len(lock.pip_packages), origin, unsized)
    users = users_part(target) if made_by_envkit(target) else None
    added, running = (users.additions, programs_in(target)) if users else (None, ())
    if running:
        plan = replace(plan, warnings=(*plan.warnings, in_use_warning(target, running)))
    proposal = Report("planned", name, target, plan, machine, download=download, replaces=added)
    if dry_run or not (confirm(proposal) if confirm else nothing_was_added(target, users)):
        return proposal

    from envkit.workflows.verify import prove, remember  # A dry run needs none of the checks.

    def check() -> tuple[Report, list[str]]:
        check_shortcut(environment)
        with noting_what_checks_write(target):
            return prove(environment, machine, progress, require_gpu=require_gpu)

    if users:
        name_late_packages(target, users)
    claim(target)
    began = time.monotonic()
    with exclusive(target), replacing(target, running if confirm else ()) as replacement:
        build(environment, chosen, machine, lock, progress, supply)
        replacement.bring_users_files()
        built = time.monotonic()
        report, outside = check()
        # A hook or a module of the user's may be what broke the earlier environment.
        if not report.passed and replacement.leave_out_what_is_loaded():
            progress.step("Checking again, without the files that you added among the packages")
            report, outside = check()
        proving = time.monotonic() - built
        report = replace(report, download=download)
        if report.passed:
            keep_proof(asked, report, outside)
        remember(environment, report)
        replacement.keep = report.passed or not replacement.had_earlier
    if report.passed:
        if earlier:
            remove_launchers(earlier)
        report = replace(report, launchers=write_launchers(environment))
    return replace(
        report,
        replaces=added,
        rolled_back=not replacement.keep,
        seconds=Seconds(time.monotonic() - began - proving, proving),
        carried=replacement.carried,
        saved_in=replacement.saved_in,
    )


def _choose(
    source: StrPath,
    machine: Machine,
    require_gpu: bool,
    with_packages: Sequence[str],
    fresh: bool,
    offline: bool,
) -> tuple[Chosen, Supply | None]:
    """With the supply that takes the network's place, if any."""
    if not (path := pack_named(source)):
        chosen = choose_stack(
            source, machine, require_gpu=require_gpu, with_packages=with_packages, fresh=fresh
        )
        return chosen, Supply() if offline else None
    if with_packages or fresh:
        advice = "give --with and --fresh to `envkit pack`, when the pack is written"
        raise InputError("a pack's packages cannot be changed", fault="bad_usage", next=advice)
    from envkit.install.pack_file import Pack

    pack = Pack(path)
    return pack.choose(machine, require_gpu=require_gpu), pack


def _digest_of(
    chosen: Chosen,
    known: tuple[Lock, Origin] | None,
    environment: Environment,
    machine: Machine,
    require_gpu: bool,
) -> str:
    gpus = tuple(replace(gpu, free_memory_mb=None) for gpu in machine.gpus)
    timeless = replace(environment, created=""), replace(machine, gpus=gpus)
    return request_digest(chosen.recipe, chosen.request, known, *timeless, require_gpu)


def _describe(
    name: str,
    prefix: Path,
    recipe: Recipe,
    plan: Plan,
    kernel: bool,
    shortcut: bool,
    earlier: Environment | None,
) -> Environment:
    if shortcut and not recipe.start.gui:
        raise InputError(
            f"{recipe.name} has no window for a shortcut to open",
            fault="bad_usage",
            next="leave out --shortcut, or set gui = true under [start] in the recipe",
        )
    if earlier:  # A replacement keeps the launchers that the user already relies on.
        kernel = kernel or earlier.kernel
        shortcut = shortcut or (earlier.shortcut and recipe.start.gui)
    imports = recipe.smoke.imports + (("ipykernel",) if kernel else ())
    smoke = replace(recipe.smoke, imports=imports)
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return Environment(name, prefix, recipe.name, now, plan, smoke, recipe.start, kernel, shortcut)


def _require_host(machine: Machine) -> None:
    if machine.platform != host_platform():
        raise InputError(
            f"this is a {host_platform()} machine, so it cannot install for {machine.platform}",
            fault="bad_usage",
            next="add --dry-run to see the plan, or run the command on that machine",
        )
