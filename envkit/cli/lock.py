from __future__ import annotations

import contextlib
import sys
from dataclasses import asdict
from typing import Any

import click

from envkit.cli import common
from envkit.source.specs import as_one
from envkit.system import files
from envkit.views.as_json import document
from envkit.views.locked import lock_lines
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import command_line, printable
from envkit.workflows.lock import lock


@click.command("lock", cls=common.Command, epilog=common.SOURCES)
@common.source_argument()
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The file to write: NAME.json, or conda-lock.yml for conda-lock's format.",
)
@click.option(
    "--platform",
    "platforms",
    metavar="NAME",
    multiple=True,
    help="Lock only this platform, such as win-64. Repeat it for several.",
)
@click.option(
    "--check", is_flag=True, help="Write nothing, and fail if the lock file is out of date."
)
@click.option(
    "--update",
    metavar="PACKAGE",
    multiple=True,
    help="Update this package, and others only if it needs that. Repeat it for several.",
)
@common.fresh_option
@common.json_option
def command(sources: tuple[str, ...], output: str | None, as_json: bool, **options: Any) -> None:
    """Write a lock file: the exact conda and PyPI packages that SOURCE gets on every platform.

    The file is NAME.lock.json, beside SOURCE, where `envkit create SOURCE` finds it. If SOURCE is
    a list of packages, it goes in the current folder, and you give its name to `envkit create`.
    """
    if output and not options["check"]:
        files.require_writable(output)
    with contextlib.closing(TerminalProgress()) as progress:
        result = lock(as_one(sources), output=output, **options, progress=progress)
    cure = ["envkit", "lock", *sources, *(["-o", output] if output else [])]
    cure += [f"--platform={platform}" for platform in options["platforms"]]
    lines = map(printable, lock_lines(result, command_line(cure)))
    common.show([document(**asdict(result))] if as_json else lines)
    sys.exit(0 if result.passed else 1)
