from __future__ import annotations

from typing import Any

import click

from envkit.cli import changing, common
from envkit.workflows.change import uninstall


@click.command("uninstall", cls=common.Command)
@changing.packages_argument(required=True)
@common.offline_option
@changing.options
def command(**options: Any) -> None:
    """Take packages out of an environment, along with any that nothing else needs.

    The change is kept only if the environment then passes its checks.
    """
    changing.run(uninstall, **options)
