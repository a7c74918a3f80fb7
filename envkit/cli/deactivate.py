from __future__ import annotations

import os
from pathlib import Path

import click

from envkit.activation.script import plan_switch
from envkit.activation.shells import SH
from envkit.cli import common
from envkit.cli.activate import say_what_to_type, shell_option
from envkit.errors import bad_usage


@click.command("deactivate", cls=common.Command)
@click.argument("ignored", metavar="", required=False, expose_value=False)
@shell_option
def command(shell: str | None) -> None:
    """Say what to type to leave the active environment.

    Like `envkit activate`, it only prints the line to type, and then exits with code 2.
    """
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if "CONDA_PREFIX" in plan_switch(SH, None, os.environ).variables:  # envkit set that one.
        other_way = "If you came in with `envkit shell`, type exit instead."
        say_what_to_type("leave the environment", ["--deactivate"], shell, other_way)
    elif active:
        raise bad_usage(f"envkit did not activate {active}", f"type `{_way_out()}`")
    else:
        click.echo("No environment is active.", err=True)


def _way_out() -> str:
    if os.environ.get("VIRTUAL_ENV"):
        return "deactivate"
    if os.environ.get("PIXI_IN_SHELL"):
        return "exit"
    program = os.environ.get("CONDA_EXE") or os.environ.get("MAMBA_EXE") or "conda"
    return f"{Path(program).stem} deactivate"
