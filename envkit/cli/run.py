from __future__ import annotations

import os
import sys
from difflib import get_close_matches

import click

from envkit.activation.launch import is_program_here, under_hooks
from envkit.cli import common
from envkit.environment.find import named_environments
from envkit.errors import bad_usage
from envkit.system import process
from envkit.workflows.guard import translate_errors
from envkit.workflows.locate import recover_all
from envkit.workflows.run import usable_layout

Words = tuple[str, ...]


@click.command("run", cls=common.Command, context_settings={"allow_interspersed_args": False})
@common.name_option
@common.prefix_option
@click.argument(
    "words", metavar="[NAME] [--] COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED
)
def command(name: str | None, prefix: str | None, words: Words) -> None:
    """Run COMMAND in an environment, as if you had activated it, and exit with COMMAND's code.

    \b
    envkit run sleap-gpu python -V
    envkit run -p FOLDER python -V
    envkit run python -V               in the active environment

    Options after the start of COMMAND go to COMMAND, not to envkit. If an environment is active
    and the first word is a program, envkit runs that program. To be sure that the word is read as
    an environment's name, write `-n NAME` or `NAME --`.
    """
    with translate_errors():
        # A `--` before the first word makes all of them the command.
        if name is None and prefix is None and sys.argv[-len(words) - 1] != "--":
            name, words = _named(words)
        sys.exit(process.hand_over(*under_hooks(usable_layout(name, prefix), words)))


def _named(words: Words) -> tuple[str | None, Words]:
    """The environment's name, if the first word is one, and the command."""
    first, rest = words[0], words[1:]
    if len(rest) > 1 and rest[0] == "--":
        return first, rest[1:]
    active = os.environ.get("CONDA_PREFIX")
    if active and is_program_here(first):
        if rest and is_program_here(rest[0]) and first in _names():
            _note(
                f"{first} is both a program and an environment. This runs the program; for the "
                f"environment, type: {_line('-n', *words)}"
            )
        return None, words
    if first in (names := _names()):
        if not rest or rest[0].startswith("-"):
            example = _line(first, "python", "-V")
            raise bad_usage(f"there is no command to run in {first}", f"give one, as in: {example}")
        return first, rest
    near = get_close_matches(first, names, n=1)
    if active:  # The environment's hooks may yet put such a program on PATH.
        if near and rest and is_program_here(rest[0]):
            _note(f"there is no environment called {first!r}; did you mean {near[0]!r}?")
        return None, words
    if rest and (os.path.isdir(first) or (near and not is_program_here(first))):
        return first, rest  # Looking for it gives the advice.
    raise bad_usage(
        f"no environment is active, and none is called {first!r}",
        f"name one before the command: {_line('NAME', *words)}"
        "\n`envkit list` shows the environments",
    )


def _names() -> list[str]:
    recover_all()  # A killed command may have left one of them put aside.
    return [*named_environments(any_kind=False).values()]


def _line(*words: str) -> str:
    from envkit.views.terminal import command_line  # Slow to import, and seldom needed.

    return command_line(["envkit", "run", *words])


def _note(text: str) -> None:
    click.echo(f"note: {text}", err=True)
