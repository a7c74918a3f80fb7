from __future__ import annotations

from typing import Any

import click

from envkit.cli import common
from envkit.system import files
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import closing_lines
from envkit.workflows.doctor import doctor, format_of, render_report, write_report

_ENDINGS = {"json": "json", "markdown": "md", "html": "html"}


@click.command("report", cls=common.Command, epilog=common.SECTION_LIST)
@common.environment_options
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The file to write, ending in .json, .md or .html. Give - to print the report instead.  "
    "[default: envkit-report.json]",
)
@click.option(
    "--format",
    "asked",
    type=click.Choice([*_ENDINGS]),
    help="The report's format, if the ending of FILE does not say it.",
)
@common.section_options
@common.json_option
def command(
    environment: str | None,
    name: str | None,
    output: str | None,
    asked: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Check an environment as `envkit doctor` does, and write the results to one file for support.

    Names, home folders and secrets are taken out. With no NAME, it checks the active environment.
    """
    ending = _ENDINGS[asked or "json"]
    path = output or ("-" if as_json else str(files.unused_path("envkit-report", ending)))
    if path != "-":
        files.require_writable(path)
    found = doctor(common.one_name(environment, name), **options, progress=TerminalProgress())
    if path != "-":
        common.show(closing_lines(write_report(found, path, format=asked)), err=as_json)
        click.echo(f"Wrote {path}. Read it through before you share it.", err=as_json)
    if as_json or path == "-":
        text, _ = render_report(found, "json" if as_json else format_of(path, asked))
        click.echo(text, nl=False)
