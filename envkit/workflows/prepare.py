"""From what the user names to a plan and a lock.

The solvers and the readers of lock files are imported where they are used, to keep a dry run
instant.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envkit.environment.find import StrPath
from envkit.errors import InputError, WorkError
from envkit.machine.model import Machine
from envkit.progress import Progress
from envkit.recipe.model import Packages
from envkit.solve.chosen import Chosen as Chosen
from envkit.solve.chosen import Origin as Origin
from envkit.solve.lock import Lock, runs_on, shipped_lock
from envkit.source.lock_files import is_shipped, lock_beside, lock_named, read_any_lock
from envkit.source.read import read_source
from envkit.stack.choose import choose
from envkit.stack.plan import Plan


def choose_stack(
    source: StrPath,
    machine: Machine,
    *,
    require_gpu: bool = False,
    with_packages: Sequence[str] = (),
    fresh: bool = False,
) -> Chosen:
    """Uses no network. `with_packages` are wheels, project folders or git URLs."""
    try:
        chosen = _from_source(source, machine, require_gpu, fresh)
    except InputError:
        _refuse_a_report(Path(os.path.expanduser(source)))
        raise
    plan, recipe = chosen.plan, chosen.recipe
    plan = replace(
        plan, reasons=plan.reasons + recipe.notes, warnings=plan.warnings + recipe.warnings
    )
    chosen = replace(chosen, plan=plan)
    return _with(chosen, with_packages, machine, fresh) if with_packages else chosen


def _from_source(source: StrPath, machine: Machine, require_gpu: bool, fresh: bool) -> Chosen:
    if path := lock_named(source):
        from envkit.source.from_lock import from_lock

        return from_lock(read_any_lock(path), path, machine, require_gpu=require_gpu, fresh=fresh)
    recipe = read_source(source, machine.platform)
    chosen = Chosen(recipe, *choose(recipe, machine, require_gpu=require_gpu))
    if fresh or is_shipped(recipe.path) or not lock_beside(recipe.path).is_file():
        return chosen
    from envkit.source.from_lock import with_lock_beside

    return with_lock_beside(chosen, lock_beside(recipe.path), machine, require_gpu=require_gpu)


def _refuse_a_report(path: Path) -> None:
    from envkit.views.stored import read_report
    from envkit.views.terminal import command_line

    try:
        read_report(path)
    except (OSError, InputError):
        return
    word = command_line([str(path)])
    raise InputError(
        f"{path} is a report on an environment, not a recipe or a lock",
        fault="bad_usage",
        next=f"to install a copy of that environment: envkit create --from {word}"
        f"\nor to read its findings: envkit doctor --from {word}",
    ) from None


def known_lock(chosen: Chosen, machine: Machine) -> tuple[Lock, Origin] | None:
    """The lock that answers the choice with no solving, if there is one. Uses no network."""
    if not chosen.lock:
        shipped = None if chosen.start else shipped_lock(chosen.request, machine)
        return (shipped, "shipped lock") if shipped else None
    lock = chosen.lock
    if chosen.partial or chosen.adds:
        from envkit.solve.conda_lock_rows import UNKNOWN
        from envkit.solve.solved_cache import cached_at, recall

        if completed := recall(cached_at(chosen, kernel=False)):
            lock = completed
        elif chosen.adds or any(file.sha256 == UNKNOWN for file in lock.downloads):
            return None
    # A pack sets `lock` alone.
    return _ready(lock, chosen), "lock file" if chosen.origin == "fresh solve" else chosen.origin


def lock_for(
    chosen: Chosen,
    machine: Machine,
    progress: Progress,
    *,
    kernel: bool = False,
    fresh: bool = False,
    offline: bool = False,
) -> tuple[Lock, Origin]:
    if fresh and not chosen.derived:
        chosen = Chosen(chosen.recipe, chosen.plan, chosen.request)
    known = None if fresh else known_lock(chosen, machine)
    kernel = kernel and not (known and _has_kernel(known[0]))
    # A completed lock has sizes. Without them it still installs, from the cache.
    if known and not kernel and (offline or not chosen.partial or known[0].size):
        return known

    from envkit.install.cache_users import using_cache
    from envkit.solve.solved_cache import cached_at, recall, remember

    cached, origin = cached_at(chosen, kernel=kernel), known[1] if known else chosen.origin
    if not offline:
        with using_cache():
            lock = _solved(chosen, known[0] if known else None, machine, progress, kernel)
            remember(lock, cached)
        return _ready(lock, chosen), origin
    if (earlier := None if fresh else recall(cached)) and runs_on(earlier, machine):
        return _ready(earlier, chosen), origin
    if origin == "pack":  # It holds a whole lock, so only the kernel can be missing.
        raise WorkError(
            f"{chosen.recipe.path} was packed without the packages of a Jupyter kernel",
            fault="offline",
            next="write it again with `envkit pack --kernel`, on a machine with a network"
            "\nor create an environment with no kernel: leave out --kernel, and use a new name",
        )
    raise WorkError(
        f"{chosen.recipe.name} has to be solved, which takes the network",
        fault="offline",
        next="run it once without --offline"
        "\nor write a pack on a machine with a network: `envkit pack`, then `envkit create FILE`",
    )


def plan_for(chosen: Chosen, lock: Lock, origin: Origin, machine: Machine) -> Plan:
    """The plan, with what only the lock can say."""
    reasons = [
        f"{' '.join(filter(None, (p.name, p.version)))}: from {p.url}" + ", editable" * p.editable
        for p in lock.direct
    ]
    if chosen.start and origin == chosen.origin:
        from envkit.solve.changes import changes

        own = {project.name for project in lock.direct}
        moved = [str(change) for change in changes(chosen.start, lock) if change.name not in own]
        reasons.append(f"Other changes to the lock: {', '.join(moved) or 'none'}")
    named = chosen.request.packages.from_source
    built = [f.name for f in lock.pypi if not f.filename.endswith(".whl") and f.name not in named]
    if built:
        reasons.append(f"Built from source, for want of a wheel: {', '.join(built)}")
    return replace(chosen.plan, reasons=chosen.plan.reasons + tuple(reasons))


def _with(chosen: Chosen, with_packages: Sequence[str], machine: Machine, fresh: bool) -> Chosen:
    from envkit.solve.direct import from_option, parse_direct, require_present

    lines = tuple(map(from_option, with_packages))
    for line in lines:
        require_present(parse_direct(line))
    if chosen.lock:
        chosen = replace(chosen, lock=None, start=chosen.lock)
    elif not (fresh or chosen.start) and (shipped := shipped_lock(chosen.request, machine)):
        chosen = replace(chosen, start=shipped, origin="shipped lock")
    packages = chosen.request.packages + Packages(direct=lines)
    return replace(chosen, request=replace(chosen.request, packages=packages))


def _solved(
    chosen: Chosen, known: Lock | None, machine: Machine, progress: Progress, kernel: bool
) -> Lock:
    from envkit.solve.solve import add_pypi, solve

    request, base = chosen.request, chosen.lock or chosen.start or known
    extra = Packages(pypi=chosen.adds + ("ipykernel",) * kernel)
    if base and chosen.partial:
        from envkit.solve.complete import complete

        progress.step("Reading the channels' records of the locked packages")
        base = complete(base, provides=kernel or not chosen.lock)
    if base and not chosen.start:
        extra = replace(extra, pip_options=request.packages.pip_options)
        return add_pypi(base, replace(request, packages=extra), progress) if extra.pypi else base
    request = replace(request, packages=request.packages + extra)
    settled = chosen.origin != "fresh solve"
    glibc = machine.glibc or (base.glibc if base else None)
    return solve(request, glibc, progress, keep=base, conda_is_settled=settled)


def _has_kernel(lock: Lock) -> bool:
    return any(file.name == "ipykernel" for file in lock.downloads)


def _ready(lock: Lock, chosen: Chosen) -> Lock:
    """Give back what no stored lock holds: the recipe's own indexes and credentials."""
    request = chosen.request
    lock = replace(lock, request=lock.request or request.digest)
    if any("://" in channel for channel in request.channels):
        from envkit.net.condarc import note_credentials

        note_credentials(request.channels)
    if lock.direct:
        from envkit.solve.direct import signed

        lock = replace(lock, direct=signed(lock.direct, request.packages.direct))
    return replace(lock, pip_options=request.packages.pip_options)
