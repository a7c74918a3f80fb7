from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from envkit.cli import common
from envkit.errors import bad_usage
from envkit.report import Diagnosis, Fix
from envkit.views.as_json import document, without_checks
from envkit.views.findings import finding_lines
from envkit.views.progress import TerminalProgress
from envkit.views.stored import diagnosis_fields
from envkit.views.terminal import doctor_lines, fix_lines
from envkit.workflows.doctor import doctor, doctor_from

_EXAMPLES = """\b
Examples:
  envkit doctor sleap
  envkit doctor -p .venv --fix
  envkit doctor --from envkit-report.json"""


@click.command("doctor", cls=common.Command, epilog=f"{common.SECTION_LIST}\n\n{_EXAMPLES}")
@common.environment_options
@common.section_options
@click.option(
    "--fix",
    is_flag=True,
    help="Repair what can be repaired, then check again. It shows the repairs and asks first.",
)
@click.option("--undo", is_flag=True, help="Take back the last --fix.")
@click.option(
    "--from",
    "report",
    metavar="REPORT",
    help="Check the file that someone's `envkit report` wrote, in place of an environment.",
)
@common.yes_option
@common.require_gpu_option
@common.driver_option
@common.capability_option
@common.json_option
def command(
    environment: str | None,
    name: str | None,
    fix: bool,
    undo: bool,
    report: str | None,
    yes: bool,
    driver: str | None,
    capabilities: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Find what is wrong with an environment, and say how to repair it.

    It works on conda, pixi, virtual and envkit environments. With no NAME, it checks the active
    one. It repairs nothing unless you add --fix.
    """

    def agree(fixes: Sequence[Fix], question: str) -> bool:
        common.show(fix_lines(fixes), err=True)
        return yes or common.ask(question, default=False)

    def agree_to_plan(found: Diagnosis, fixes: Sequence[Fix]) -> bool:
        cured = [f for f in found.findings if any(f.fault in planned.faults for planned in fixes)]
        common.show([*finding_lines(cured, found.checks, cures=False), ""], err=True)
        return agree(fixes, "Make these repairs? --undo takes them back.")

    def agree_to_undo(fixes: Sequence[Fix]) -> bool:
        click.echo("To take back the last --fix, envkit will change these:", err=True)
        return agree(fixes, "Take it back?")

    name = common.one_name(environment, name)
    options["machine"] = common.described(None, driver, capabilities)
    _one_mode(fix, undo, report, live=any((name, *options.values())))
    if undo or fix:
        from envkit.workflows import fix as repairs  # It brings the installers with it.
    if undo:
        prefix = options["prefix"]
        undone = repairs.undo(name, prefix=prefix, confirm=agree_to_undo)
        lines = [*fix_lines(undone)] or ["There is no repair to undo."]
        fields = without_checks("passed")
        common.show([document(**fields, fixes=[*map(asdict, undone)])] if as_json else lines)
        return
    with contextlib.closing(TerminalProgress()) as progress:
        if fix:
            found = repairs.fix(name, **options, confirm=agree_to_plan, progress=progress)
        elif report is not None:
            found = doctor_from(report)
        else:
            found = doctor(name, **options, progress=None if options["quick"] else progress)
    common.show([document(**diagnosis_fields(found))] if as_json else doctor_lines(found))
    if fix and not found.fixes:
        click.echo("There is nothing that --fix can repair, so nothing was changed.", err=as_json)
    sys.exit(0 if found.passed else 1)


def _one_mode(fix: bool, undo: bool, report: str | None, *, live: bool) -> None:
    if fix + undo + (report is not None) > 1:
        raise bad_usage("--fix, --undo and --from do not go together", "give one")
    if report is not None and live:
        advice = "give --from and the file, and nothing more"
        raise bad_usage("a report holds its own environment and machine", advice)
