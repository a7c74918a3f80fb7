from __future__ import annotations

import re
import sys
import tempfile
from pathlib import Path

import click

from envkit.activation.interactive import shell_command
from envkit.activation.shells import detect_shell
from envkit.cli import common
from envkit.cli.activate import shell_option
from envkit.environment.find import name_of
from envkit.system import process
from envkit.workflows.guard import translate_errors
from envkit.workflows.run import usable_layout


@click.command("shell", cls=common.Command)
@common.environment_options
@shell_option
def command(
    environment: str | None, name: str | None, prefix: str | None, shell: str | None
) -> None:
    """Start a new shell in which the environment is active. Type `exit` to leave it."""
    with translate_errors(), tempfile.TemporaryDirectory() as scratch:
        layout = usable_layout(common.one_name(environment, name), prefix)
        label = re.sub(r"[^\w.+ -]", "_", name_of(layout.prefix))  # Prompts expand their text.
        arguments, env = shell_command(shell or detect_shell(), layout, label, Path(scratch))
        if sys.stdin.isatty():
            click.echo(f"Entering {label}. Type exit to leave.", err=True)
        sys.exit(process.in_front(arguments, env))
