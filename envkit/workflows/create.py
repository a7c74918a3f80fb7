"""From a recipe to a proved environment."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from envkit.environment.find import StrPath
from envkit.environment.history import Revision, Wishes
from envkit.environment.record import Environment, record_if_readable
from envkit.environment.registry import register
from envkit.errors import bad_usage
from envkit.installer.destination import choose_destination, destination_warnings
from envkit.installer.in_use import in_use_warning
from envkit.launchers.entries import check_shortcut, remove_launchers, write_launchers
from envkit.machine.detect import detect_machine, detect_while
from envkit.machine.host import host_platform
from envkit.machine.model import Machine
from envkit.progress import Progress
from envkit.recipe.load import is_shipped
from envkit.recipe.model import Recipe
from envkit.report import Download, Report
from envkit.system import folders
from envkit.workflows.guard import translate_errors
from envkit.workflows.installing import Install, Place, settle_place
from envkit.workflows.planning import Chosen, make_plan
from envkit.workflows.recording import new_record, with_launchers
from envkit.workflows.solving import known_lock, lock_for, solved
from envkit.workflows.unchanged import cached_report, keep_proof, request_digest

if TYPE_CHECKING:
    from envkit.workflows.clone import Original


@translate_errors()
def create(
    source: StrPath | None = None,
    *,
    clone: StrPath | None = None,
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
    `clone` takes the place of `source`: it is the name or the folder of an environment to copy.
    """
    machine = machine or (detect_machine() if dry_run else detect_while(_load_the_rest))
    progress, original = progress or Progress(), None
    if clone is not None:
        from envkit.workflows.clone import read_original

        _check_cloning(source, name, prefix, changes=bool(with_packages or fresh))
        original = read_original(clone, progress, offline=offline, kernel=kernel)
    if (what := original.state.source if original else source) is None:
        raise bad_usage("it is not clear what to create", "give a source, or clone=NAME")
    chosen = make_plan(
        what, machine, require_gpu=require_gpu, with_packages=with_packages, fresh=fresh
    )
    chosen, environment = _placed(chosen, machine, name, prefix, original, dry_run=dry_run)
    environment = _with_launchers(environment, kernel=kernel, shortcut=shortcut)
    # No digest covers what a copy takes by hand, so a copy is always made anew.
    asked = None if original else request_digest(chosen, environment, machine, require_gpu)
    force = force or bool(original)
    if not (dry_run or force) and (proved := cached_report(asked, environment.prefix)):
        register(environment.prefix)  # The earlier create may have been killed before these steps.
        return replace(proved, machine=machine, launchers=write_launchers(environment))
    if not (dry_run or force) and _only_adds_launchers(chosen, environment):
        from envkit.workflows.change import Changing

        proof = partial(keep_proof, asked)
        changing = Changing.of(None, environment.prefix, machine, require_gpu, offline, progress)
        return changing.add_launchers(kernel, shortcut, confirm, proof)
    if dry_run and offline and not known_lock(chosen):
        return Report("planned", environment.name, environment.prefix, chosen.plan, machine)
    answer = partial(
        lock_for, machine=machine, progress=progress, kernel=environment.kernel, offline=offline
    )
    chosen, lock = solved(chosen, machine, answer, require_gpu=require_gpu)
    smoke = replace(environment.smoke, workload=chosen.recipe.smoke.workload)
    environment = replace(environment, plan=chosen.plan, smoke=smoke)
    revision = Revision(0, "", "create", wishes_of(chosen.recipe, environment, machine))
    install = Install(environment, chosen, lock, machine, offline, revision=revision)
    install = original.added_to(install) if original else install
    place = Place(environment.prefix)
    proposal = _proposal(install, place)
    if dry_run or not place.is_agreed(confirm and partial(confirm, proposal)):
        return proposal
    report = _install_and_prove(install, place, asked, progress, require_gpu=require_gpu)
    copied = original.copied if original and not report.rolled_back else ()
    return replace(report, carried=(*copied, *report.carried))


def _load_the_rest() -> None:
    """These are slow to import, and the wait for the driver's answer is time to spare."""
    for name in ("envkit.installer.packages", "envkit.workflows.verify", "filelock"):
        importlib.import_module(name)


def _check_cloning(
    source: StrPath | None, name: str | None, prefix: StrPath | None, *, changes: bool
) -> None:
    if source is not None or changes:
        raise bad_usage(
            "a copy has the original's packages, and no others",
            "make the copy first; then change it with `envkit install` or `envkit update`",
        )
    if name is None and prefix is None:
        raise bad_usage("the copy has no name", "give it one with -n, or a folder with -p")


def _placed(
    chosen: Chosen,
    machine: Machine,
    name: str | None,
    prefix: StrPath | None,
    original: Original | None,
    *,
    dry_run: bool,
) -> tuple[Chosen, Environment]:
    if not dry_run and machine.platform != host_platform():
        raise bad_usage(
            f"this is a {host_platform()} machine, so it cannot install for {machine.platform}",
            "add --dry-run to see the plan, or run the command on that machine",
        )
    if name is None and prefix is None:
        prefix = chosen.recipe.prefix or None
    if original:
        original.require_apart(choose_destination(chosen.recipe.name, name, prefix)[1])
        chosen = chosen.telling(reasons=[*original.reasons()], warnings=[*original.warnings()])
    name, target = settle_place(chosen.recipe.name, name, prefix, dry_run=dry_run)
    chosen = chosen.telling(warnings=destination_warnings(target, machine))
    return chosen, new_record(name, target, chosen)


def _with_launchers(environment: Environment, *, kernel: bool, shortcut: bool) -> Environment:
    """A replacement keeps the launchers that the user already relies on."""
    if earlier := record_if_readable(environment.prefix):
        kernel = kernel or earlier.kernel
        shortcut = shortcut or (earlier.shortcut and environment.start.gui)
    return with_launchers(environment, kernel=kernel, shortcut=shortcut)


def wishes_of(recipe: Recipe, environment: Environment, machine: Machine) -> Wishes:
    shipped = is_shipped(recipe.path)
    file = folders.absolute(recipe.path) if os.path.exists(recipe.path) else recipe.path
    return Wishes(
        recipe.name if shipped else str(file),
        shipped,
        kernel=environment.kernel,
        shortcut=environment.shortcut,
        driver=machine.driver,
        capabilities=tuple(gpu.compute_capability for gpu in machine.visible_gpus),
    )


def _only_adds_launchers(chosen: Chosen, environment: Environment) -> bool:
    """Then the environment that is there need not be built again, and keeps what was added."""
    earlier = record_if_readable(environment.prefix)
    launchers = environment.kernel, environment.shortcut
    if not earlier or earlier.state != "passed" or launchers == (earlier.kernel, earlier.shortcut):
        return False
    from envkit.workflows.present import was_made_from

    return not chosen.fresh and was_made_from(chosen, environment.prefix)


def _proposal(install: Install, place: Place) -> Report:
    name, prefix, chosen = install.environment.name, install.environment.prefix, install.chosen
    if place.running:
        chosen = chosen.telling(warnings=[in_use_warning(prefix, place.running)])
    download = _download(install)
    return Report(
        "planned",
        name,
        prefix,
        chosen.plan,
        install.machine,
        download=download,
        replaces=place.added,
    )


def _download(install: Install) -> Download:
    lock = install.lock
    unsized = sum(not file.size for file in lock.downloads)
    unsized += sum(not project.url.startswith("file:") for project in lock.direct)
    return Download(
        lock.size, len(lock.conda), len(lock.pip_packages), install.chosen.origin, unsized
    )


def _install_and_prove(
    install: Install, place: Place, asked: str | None, progress: Progress, *, require_gpu: bool
) -> Report:
    from envkit.workflows.verify import prove  # A dry run needs none of the checks.

    environment, outside = install.environment, list[str]()
    earlier = record_if_readable(environment.prefix)

    def check() -> Report:
        check_shortcut(environment)
        report, outside[:] = prove(environment, install.machine, progress, require_gpu=require_gpu)
        return replace(report, download=_download(install))

    report = place.replace_with(
        install, check, progress, lambda good: keep_proof(asked, good, outside)
    )
    if not report.passed:
        return report
    if earlier:
        remove_launchers(earlier)
    return replace(report, launchers=write_launchers(environment))
