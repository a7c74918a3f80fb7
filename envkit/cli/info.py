from __future__ import annotations

from dataclasses import asdict

import click

from envkit.cli import common
from envkit.views.as_json import document
from envkit.views.info import info_lines
from envkit.workflows.info import info


@click.command("info", cls=common.Command)
@common.environment_options
@click.option("--packages", is_flag=True, help="List every package too.")
@common.json_option
def command(
    environment: str | None, name: str | None, prefix: str | None, packages: bool, as_json: bool
) -> None:
    """Show what an environment holds, which checks it passed, and what was changed by hand.

    With no NAME, it shows the active environment. It uses no network, and runs no check.
    """
    name = common.one_name(environment, name)
    found = info(name, prefix=prefix)
    selector = ("-n", name) if name else ("-p", str(found.prefix))
    lines = info_lines(found, selector, packages=packages)
    common.show([document(**asdict(found))] if as_json else lines)
