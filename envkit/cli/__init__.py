"""The `envkit` command. Each subcommand is a file, imported only when it runs."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import NoReturn

import click

from envkit import __version__
from envkit.errors import EnvkitError
from envkit.progress import printable
from envkit.system import interrupts, streams

GROUPS = {
    "For scientists": {
        "recipes": "List the applications that envkit has a recipe for.",
        "create": "Install a recipe or a project, and prove that it works.",
        "run": "Run a command in an environment.",
        "shell": "Start a shell in an environment.",
        "activate": "Say what to type to activate an environment in your shell.",
        "deactivate": "Say what to type to leave the active environment.",
        "install": "Add packages, and keep them only if the checks pass.",
        "uninstall": "Take packages out of an environment.",
        "update": "Move packages to the newest versions that fit.",
        "restore": "Take an environment back to a state that passed the checks.",
        "verify": "Check again that an environment works.",
        "list": "Show the environments that envkit made.",
        "info": "Show what an environment holds, and what was changed by hand.",
        "export": "Write out an environment's packages, for a colleague or a paper.",
        "remove": "Delete an environment.",
        "clean": "Free the disk space that downloaded packages take.",
    },
    "For support, and when something is wrong": {
        "doctor": "Find and repair what is wrong with any Python environment.",
        "explain": "Name the cause of an error in a log.",
        "report": "Write one file for support, with private details taken out.",
        "collector": "Write a script that makes a report without envkit installed.",
        "bench": "Measure how fast a model runs in any environment.",
        "compare": "Compare the speed of two environments, or two saved results.",
    },
    "For maintainers of an application": {
        "init": "Turn a project's list of packages into a recipe.",
        "lock": "Record the exact packages to install on every platform.",
        "matrix": "Test recipes across platforms and machines.",
        "pack": "Write one file that installs with no network.",
    },
    "For everyone": {
        "shell-hook": "Print the commands that activate an environment.",
        "completion": "Print the script that sets up Tab completion in a shell.",
        "help": "Show what a command does, and its options.",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
_MORE = (
    "To begin, try `envkit recipes`, then `envkit create RECIPE`. `envkit help COMMAND` explains "
    "a command. To update or remove envkit itself, run install.sh (on Windows, install.ps1) with "
    "--update or --remove."
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS:
            from envkit.cli import habits

            args = habits.in_own_words(args)
            if args[0] not in COMMANDS:
                _refuse(habits.unknown_command(args, COMMANDS))
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _advice_on_options():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with _advice_on_options():
                return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which means that a check failed.
            click.echo("error: interrupted", err=True)
            sys.exit(130)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for users, commands in GROUPS.items():
            with formatter.section(users):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


@contextlib.contextmanager
def _advice_on_options() -> Iterator[None]:
    try:
        yield
    except click.NoSuchOption as error:
        from envkit.cli import habits

        _refuse(habits.unknown_option(error, sys.argv[1:]))


def _refuse(error: EnvkitError) -> NoReturn:
    click.echo(f"{click.style('error:', fg='red')} {printable(str(error))}", err=True)
    sys.exit(error.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]}, epilog=_MORE)
@click.version_option(__version__, "-V", "--version", prog_name="envkit")
def envkit() -> None:
    """GPU Python environments that prove they work.

    An environment is a folder with its own Python and packages. envkit installs an application
    into one, with the GPU libraries that it needs, and then runs it to check that it works.
    """


def main() -> None:
    streams.steady_streams()
    interrupts.stop_as_on_ctrl_c()
    colour = False if streams.wants_plain_text() else None
    try:
        envkit(prog_name="envkit", windows_expand_args=False, color=colour)
    except SystemExit as ending:
        if not (failure := streams.lost_output()):
            raise
        click.echo(f"error: cannot write the output: {failure.strerror}", err=True)
        click.echo("  next    send it to another place, or free some space", err=True)
        sys.exit(ending.code or 3)
