from __future__ import annotations

import sys
from typing import Any

import click

from envkit.cli import common
from envkit.views.as_json import report_json
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import result_lines
from envkit.workflows.verify import verify


@click.command("verify", cls=common.Command, epilog=common.SECTION_LIST)
@common.environment_options
@common.require_gpu_option
@common.driver_option
@common.capability_option
@common.skip_option
@click.option(
    "--new-baseline",
    is_flag=True,
    help="Save the speed measured now as the one that later checks compare with.",
)
@common.json_option
def command(
    environment: str | None,
    name: str | None,
    driver: str | None,
    capabilities: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Run the checks of `envkit create` again. With no NAME, it checks the active environment."""
    name, machine = common.one_name(environment, name), common.described(None, driver, capabilities)
    report = verify(name, **options, machine=machine, progress=TerminalProgress())
    common.show([report_json(report)] if as_json else result_lines(report))
    sys.exit(0 if report.passed else 1)
