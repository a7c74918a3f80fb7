from __future__ import annotations

import contextlib
from dataclasses import asdict
from typing import Any

import click

from envkit.cli import common
from envkit.progress import printable
from envkit.views.as_json import document
from envkit.views.progress import TerminalProgress
from envkit.workflows.export import FORMS, export

_FILES = """\b
The name of FILE decides what is written:
  NAME.json         the exact packages and their checks, for envkit
  conda-lock.yml    the exact packages, for envkit and conda-lock
  environment.yml   the same versions, for conda and mamba
  requirements.txt  only the Python packages, for pip and uv"""


@click.command("export", cls=common.Command, epilog=_FILES)
@common.environment_options
@click.option("-o", "--output", metavar="FILE", help="The file to write.")
@click.option("--force", is_flag=True, help="Overwrite FILE, whatever it holds.")
@common.json_option
def command(environment: str | None, name: str | None, as_json: bool, **options: Any) -> None:
    """Write out the packages that an environment holds now, so that others can install them.

    With no NAME, it uses the active environment. With no -o, it prints the main versions as a
    paragraph for the methods section of a paper.
    """
    with contextlib.closing(TerminalProgress()) as progress:
        done = export(common.one_name(environment, name), **options, progress=progress)
    if as_json:
        return common.show([document(**asdict(done))])
    if done.path:
        conda = f"{done.conda_packages} conda and " if done.conda_packages else ""
        counts = f"{conda}{done.pypi_packages} PyPI packages"
        click.echo(printable(f"Wrote {done.path}: {FORMS[done.form]}, with {counts}"))
    else:
        click.echo(printable(done.text or ""))
    common.show((printable(f"  - {note}") for note in done.notes), err=not done.path)
    for warning in done.warnings:
        click.echo(f"  {click.style('warning:', fg='yellow')} {printable(warning)}", err=True)
    common.show(printable(f"To install it: {line}") for line in filter(None, [done.install]))
