from __future__ import annotations

from dataclasses import asdict

import click

from envkit.cli import common
from envkit.source.specs import as_one
from envkit.views.as_json import document
from envkit.views.terminal import printable
from envkit.workflows.init import init


@click.command("init", cls=common.Command)
@common.source_argument(required=False)
@click.option(
    "-o",
    "--output",
    metavar="RECIPE",
    type=click.Path(readable=False),
    help="The file to write. Give - to print the recipe instead.  [default: NAME.toml, "
    "beside SOURCE]",
)
@click.option("-y", "--force", is_flag=True, help="Replace RECIPE if it exists.")
@common.json_option
def command(sources: tuple[str, ...], output: str | None, force: bool, as_json: bool) -> None:
    """Write a recipe that installs the same as SOURCE, so that you can add checks to it.

    SOURCE is an environment.yml, a requirements.txt, a pyproject.toml, a pixi.toml, the output of
    `conda list --explicit`, a project's folder, or packages. By default it is the current folder.
    """
    made = init(as_one(sources) or None, output=output, overwrite=force)
    common.show((f"warning: {printable(text)}" for text in made.warnings), err=True)
    if as_json:
        click.echo(document(status="written" if made.path else "shown", **asdict(made)))
    elif made.path:
        click.echo(f"Wrote {made.path}, for {' and '.join(made.platforms)}.")
        click.echo("Give it to `envkit create`, `envkit lock` or `envkit matrix`.")
    else:
        click.echo(made.text, nl=False)
