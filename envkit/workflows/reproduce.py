"""From a report to an environment with the same fault."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from envkit.environment.additions import Additions, users_part
from envkit.environment.contents import record_contents
from envkit.environment.find import StrPath
from envkit.environment.home import claim
from envkit.environment.record import FROM_REPORT, Environment, made_by_envkit, write_record
from envkit.environment.target import read_target
from envkit.errors import WorkError
from envkit.install.cuda_dir import lay_out_cuda
from envkit.install.destination import choose_destination
from envkit.install.packages import install_packages
from envkit.install.transaction import check_replaceable, exclusive, recover_if_idle, replacing
from envkit.machine.detect import detect_machine
from envkit.progress import Progress
from envkit.recipe.model import Smoke, Start
from envkit.repair.copy import Copy, copy_variables, differences, install_pins, plan_copy
from envkit.report import Diagnosis
from envkit.solve.lock import write_lock
from envkit.stack.plan import Plan
from envkit.workflows.doctor import doctor_from, examine
from envkit.workflows.guard import translate_errors
from envkit.workflows.manage import nothing_was_added


@dataclass(frozen=True)
class Reproduction:
    name: str
    prefix: Path
    conda: tuple[str, ...]
    pypi: tuple[str, ...]
    replaces: Additions | None
    diagnosis: Diagnosis | None = None
    """Of the copy; None while it is only planned."""
    reproduced: tuple[str, ...] = ()
    not_reproduced: tuple[str, ...] = ()
    differences: tuple[str, ...] = ()


@translate_errors()
def create_from(
    report: StrPath,
    *,
    name: str | None = None,
    prefix: StrPath | None = None,
    dry_run: bool = False,
    confirm: Callable[[Reproduction], bool] | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Install a report's packages in a new environment, and diagnose that."""
    progress, theirs, machine = progress or Progress(), doctor_from(report), detect_machine()
    name, target = choose_destination("reported", name, prefix)
    if not dry_run:
        recover_if_idle(target)
    check_replaceable(target)
    copy = plan_copy(theirs.facts, machine, progress)
    users = users_part(target) if made_by_envkit(target) else None
    conda = tuple(f"{file.name}={file.version}" for file in copy.lock.conda)
    proposal = Reproduction(name, target, conda, copy.pypi, users.additions if users else None)
    if dry_run or not (confirm(proposal) if confirm else nothing_was_added(target, users)):
        return proposal

    now, plan = (
        datetime.now(timezone.utc).isoformat(timespec="seconds"),
        Plan("cpu", machine.platform, copy.python),
    )
    environment = Environment(name, target, FROM_REPORT, now, plan, Smoke(), Start())
    if not machine.gpus and (user := theirs.facts.machine).gpus:
        machine = replace(
            machine,
            gpus=user.gpus,
            driver=user.driver,
            driver_cuda=user.driver_cuda,
            described=True,
        )
    claim(target)
    with exclusive(target), replacing(target) as replacement:
        _build(environment, copy, theirs, progress)
        replacement.bring_users_files()
        ours = examine(read_target(target), machine, ("files",), progress)
        write_record(replace(environment, state="passed" if ours.passed else "failed"))
        replacement.keep = True  # To fail its checks is what it is for.
    faults, found = _faults(theirs), _faults(ours)
    return replace(
        proposal,
        diagnosis=ours,
        reproduced=tuple(fault for fault in faults if fault in found),
        not_reproduced=tuple(fault for fault in faults if fault not in found),
        differences=tuple(differences(theirs.facts, ours.facts)),
    )


def _build(environment: Environment, copy: Copy, theirs: Diagnosis, progress: Progress) -> None:
    layout = environment.layout
    write_record(environment)
    write_lock(copy.lock, layout.own_files / "lock.json")
    install_packages(copy.lock, layout, progress)
    progress.step("Installing PyPI packages")
    install_pins(layout, copy.pypi)
    written = copy_variables(theirs.facts, layout)
    if theirs.facts.target.plan and theirs.facts.target.plan.cuda:
        with contextlib.suppress(WorkError):  # Then the copy lacks libdevice, and says so.
            written += lay_out_cuda(layout, environment.plan)
    record_contents(layout.prefix, written)


def _faults(diagnosis: Diagnosis) -> list[str]:
    return [*dict.fromkeys(f.fault for f in diagnosis.findings if f.severity != "info")]
