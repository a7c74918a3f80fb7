from __future__ import annotations

import os
import sys

import click

from envkit.activation.script import activation_script
from envkit.activation.shells import CMD, SHELLS, detect_shell
from envkit.cli import common
from envkit.cli.activate import shell_option
from envkit.errors import bad_usage
from envkit.workflows.run import usable_layout


@click.command("shell-hook", cls=common.Command)
@common.environment_options
@shell_option
@click.option(
    "--deactivate", is_flag=True, help="Print the commands that leave the environment instead."
)
def command(
    environment: str | None,
    name: str | None,
    prefix: str | None,
    shell: str | None,
    deactivate: bool,
) -> None:
    """Print the commands that activate an environment in the current shell.

    \b
    bash, zsh   eval "$(envkit shell-hook NAME)"
    fish        envkit shell-hook NAME | source
    csh         envkit shell-hook NAME > on.csh && source on.csh
    PowerShell  envkit shell-hook NAME | Out-String | Invoke-Expression
    cmd         envkit shell-hook NAME > on.bat && call on.bat
    """
    layout = None if deactivate else usable_layout(common.one_name(environment, name), prefix)
    syntax = SHELLS[shell or detect_shell()]
    script = activation_script(syntax, layout, os.environ)
    sys.stdout.buffer.write(_for_cmd(script) if syntax is CMD else os.fsencode(script))


def _for_cmd(script: str) -> bytes:
    encoding = os.device_encoding(2) or ("oem" if os.name == "nt" else "utf-8")
    try:
        return script.replace("\n", "\r\n").encode(encoding)
    except UnicodeEncodeError:
        raise bad_usage(
            "a path here has a letter that cmd's code page lacks",
            "run `chcp 65001` first, or use `envkit shell`",
        ) from None
