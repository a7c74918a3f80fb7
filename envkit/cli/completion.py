from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

import click

_SCRIPTS = {"bash": "bash", "zsh": "zsh", "fish": "fish", "powershell": "ps1", "pwsh": "ps1"}


def _answer(context: click.Context, _: click.Parameter, asked: bool) -> None:
    """What the scripts call at each Tab.

    The words come in a variable, one a line, because Windows PowerShell drops empty arguments
    and garbles quotes. The answer is `files`, `folders` or `words`, then one choice a line.
    """
    if not asked or context.resilient_parsing:
        return
    from envkit.cli.choices import choices

    # An error here would be printed into the line that the user is typing.
    with contextlib.suppress(Exception):
        paths, found = choices(context.find_root(), os.environ["_ENVKIT_WORDS"].split("\n")[1:])
        lines = [f"{word}\t{' '.join(hint.split())}" for word, hint in found.items()]
        sys.stdout.buffer.write(os.fsencode("\n".join([paths, *lines, ""])))
    context.exit()


@click.command("completion")
@click.argument("shell", type=click.Choice([*_SCRIPTS], case_sensitive=False))
@click.option(
    "--answer", is_flag=True, hidden=True, is_eager=True, expose_value=False, callback=_answer
)
def command(shell: str) -> None:
    """Print the script that sets up Tab completion. Add one line to your shell's start-up file:

    \b
    bash        eval "$(envkit completion bash)"
    zsh         eval "$(envkit completion zsh)"
    fish        envkit completion fish | source
    PowerShell  envkit completion powershell | Out-String | Invoke-Expression
    """
    sys.stdout.buffer.write(Path(__file__).with_name(f"complete.{_SCRIPTS[shell]}").read_bytes())
