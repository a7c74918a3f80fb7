from __future__ import annotations

import io
import sys
from typing import BinaryIO

import click

from envkit.cli import common
from envkit.errors import bad_usage
from envkit.views.explanation import explanation_json, explanation_lines
from envkit.workflows.explain import explain


@click.command("explain", cls=common.Command)
@click.argument("file", metavar="[FILE | -]", required=False)
@common.json_option
def command(file: str | None, as_json: bool) -> None:
    """Read an error message, a log or a list of packages, and say what is wrong and what to do.

    The text may hold the output of conda list, pip list, nvidia-smi, sleap doctor and the like,
    alone or among other text.

    \b
    envkit explain error.log                read a file
    envkit explain -                        paste the text
    python train.py 2>&1 | envkit explain   read a program's output
    """
    explanation = explain(_stdin(asked=file == "-") if file in (None, "-") else str(file))
    common.show([explanation_json(explanation)] if as_json else explanation_lines(explanation))
    sys.exit(0 if explanation.passed else 1)


def _stdin(asked: bool) -> BinaryIO:
    if sys.__stdin__ is None or (sys.stdin.isatty() and not asked):
        raise bad_usage(
            "no log was given", "name a file, pipe a log in, or paste one into: envkit explain -"
        )
    if not sys.stdin.isatty():
        return sys.stdin.buffer
    keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
    click.echo(f"Paste the log, then press {keys} on an empty line.", err=True)
    # A terminal reports the end only once, and the next read would wait for more.
    return io.BytesIO(sys.stdin.buffer.read())
