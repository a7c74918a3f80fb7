from __future__ import annotations

from typing import Any

import click

from envkit.cli import changing, common
from envkit.workflows.change import update


@click.command("update", cls=common.Command)
@changing.packages_argument(required=False)
@changing.options
def command(**options: Any) -> None:
    """Move packages to the newest versions that fit. With no PACKAGE, it updates all of them.

    If the environment came from one of envkit's recipes, the current form of that recipe is used.
    The change is kept only if the environment then passes its checks.
    """
    changing.run(update, **options)
