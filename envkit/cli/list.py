from __future__ import annotations

from dataclasses import asdict

import click

from envkit.cli import common
from envkit.views.as_json import document
from envkit.views.info import stack_words
from envkit.views.terminal import table
from envkit.workflows.manage import Listed, list_environments


@click.command("list", cls=common.Command)
@common.json_option
def command(as_json: bool) -> None:
    """Show the environments that envkit made, with the outcome of their last check."""
    found = list_environments()
    if as_json:
        click.echo(document(environments=[asdict(environment) for environment in found]))
    elif found:
        rows = [(e.name, e.status, _device(e), _frameworks(e), str(e.prefix)) for e in found]
        common.show(table(("Name", "Status", "Device", "Framework", "Folder"), rows))
    else:
        click.echo("No environments yet. `envkit recipes` shows what you can create.")


def _frameworks(environment: Listed) -> str:
    if not (plan := environment.plan):
        return ""
    return ", ".join(stack_words(dict(zip(plan.frameworks, plan.framework_versions, strict=True))))


def _device(environment: Listed) -> str:
    if not environment.plan or environment.plan.device == "cpu":
        return "cpu" if environment.plan else ""
    return "gpu" if environment.gpu_proved else "gpu (not proved)"
