from __future__ import annotations

import re
import sys
from collections.abc import Sequence

import click

from envkit.activation.shells import CMD, CSH, FISH, POWERSHELL, SH, SHELLS, Shell, detect_shell
from envkit.cli import common
from envkit.errors import bad_usage
from envkit.system import process
from envkit.workflows.run import usable_layout

# How each shell obeys what a command prints. Those that need a file keep it out of the user's way.
_OBEY = {
    SH: 'eval "$({})"',
    FISH: "{} | source",
    CSH: "{} >! ~/.envkit-hook.csh && source ~/.envkit-hook.csh",
    POWERSHELL: "{} | Out-String | Invoke-Expression",
    CMD: '{} > "%TEMP%\\envkit-hook.bat" && call "%TEMP%\\envkit-hook.bat"',
}
shell_option = click.option(
    "--shell",
    type=click.Choice([*SHELLS]),
    help="The kind of shell.  [default: the one that you are in]",
)


@click.command("activate", cls=common.Command)
@common.environment_options
@shell_option
def command(
    environment: str | None, name: str | None, prefix: str | None, shell: str | None
) -> None:
    """Say what to type to activate an environment in your shell.

    No program can change the shell that started it, so this command only prints the line to type.
    It exits with code 2, so that a script does not go on in the wrong environment.
    """
    name = common.one_name(environment, name)
    if name and prefix is None and re.search(r"[/\\]", name):  # As `conda activate` takes one.
        name, prefix = None, name
    if name is None and prefix is None:
        raise bad_usage("no environment was named", "give its name; `envkit list` shows them")
    layout = usable_layout(name, prefix)
    which = ["-p", str(layout.prefix)] if not name or name.startswith("-") else [name]
    instead = _as_typed(SHELLS[shell or detect_shell()], ["shell", *which])
    say_what_to_type("activate it", which, shell, f"Or start a new shell in it with: {instead}")


def say_what_to_type(goal: str, words: Sequence[str], shell: str | None, other_way: str) -> None:
    """The line to type is all that goes to stdout."""
    name = shell or detect_shell()
    hook = _as_typed(SHELLS[name], ["shell-hook", *words, *(["--shell", shell] if shell else [])])
    click.echo(f"envkit cannot change your shell by itself. To {goal} in {name}, type:\n", err=True)
    click.echo(_OBEY[SHELLS[name]].format(hook))
    click.echo(f"\n{other_way}", err=True)
    sys.exit(2)


def _as_typed(shell: Shell, arguments: Sequence[str]) -> str:
    words = [_word(shell, word) for word in (*process.own_command(), *arguments)]
    call = ["&"] if shell is POWERSHELL and words[0][0] in "'(" else []
    return " ".join([*call, *words])


def _word(shell: Shell, text: str) -> str:
    # PowerShell would read a name such as 3.10 as a number.
    if re.fullmatch(r"[A-Za-z/-][\w/.-]*", text, re.ASCII):
        return text
    return f'"{text}"' if shell is CMD else shell.quote(text)
