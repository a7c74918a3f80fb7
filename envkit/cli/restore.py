from __future__ import annotations

from typing import Any

import click

from envkit.cli import changing, common
from envkit.workflows.change import restore


@click.command("restore", cls=common.Command)
@common.environment_options
@click.option(
    "--revision",
    metavar="N",
    type=int,
    help="Go back to this earlier state instead. `envkit info` lists the numbers.",
)
@common.offline_option
@changing.options
def command(environment: str | None, name: str | None, **options: Any) -> None:
    """Take an environment back to the last state that passed the checks.

    That undoes a `pip install`, and repairs damaged files. Your own files stay. A Jupyter kernel
    or a menu entry goes if that state did not have it.
    """
    changing.run(restore, name=common.one_name(environment, name), **options)
