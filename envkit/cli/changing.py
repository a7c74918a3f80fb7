"""What `install`, `uninstall`, `update` and `restore` share."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import click

from envkit.cli import common
from envkit.report import Report
from envkit.views.as_json import report_json
from envkit.views.changes import change_lines, has_changes, outcome_lines
from envkit.views.progress import TerminalProgress


def packages_argument(*, required: bool) -> Callable[[common.F], common.F]:
    metavar = "PACKAGE..." if required else "[PACKAGE]..."
    argument = click.argument("packages", metavar=metavar, nargs=-1, required=required)
    return lambda function: argument(common.name_option(common.prefix_option(function)))


def options(function: common.F) -> common.F:
    dry_run = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
    of_a_gpu = common.require_gpu_option, common.driver_option, common.capability_option
    for option in reversed((common.yes_option, dry_run, *of_a_gpu, common.json_option)):
        function = option(function)
    return function


def run(
    workflow: Callable[..., Report],
    *,
    yes: bool,
    driver: str | None,
    capabilities: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    def confirm(proposal: Report) -> bool:
        common.show(change_lines(proposal), err=as_json)
        return yes or not has_changes(proposal) or common.ask("Go ahead?", default=True)

    machine = common.described(None, driver, capabilities)
    with contextlib.closing(TerminalProgress()) as progress:
        report = workflow(**given, machine=machine, confirm=confirm, progress=progress)
    lines = change_lines(report) if given["dry_run"] else outcome_lines(report)
    common.show([report_json(report)] if as_json else lines)
    sys.exit(1 if report.status == "failed" else 0)
