from __future__ import annotations

from dataclasses import asdict

import click

from envkit.cli import common
from envkit.views.as_json import document
from envkit.views.terminal import printable, size
from envkit.workflows.clean import Cleaning, clean


@click.command("clean", cls=common.Command)
@common.yes_option
@click.option("--dry-run", is_flag=True, help="Show what it would free, and delete nothing.")
@common.json_option
def command(yes: bool, dry_run: bool, as_json: bool) -> None:
    """Delete envkit's cache of downloaded packages. Your environments keep working."""

    def confirm(proposal: Cleaning) -> bool:
        common.show(_offer(proposal), err=True)
        question = "The next create will download its packages again. Go ahead?"
        return common.ask(question, default=True)

    done = clean(dry_run=dry_run, confirm=None if yes else confirm)
    if as_json:
        common.show([document(**asdict(done))])
    else:
        common.show([f"Freed {size(done.bytes_freed)}."] if done.cleaned else _offer(done))


def _offer(proposal: Cleaning) -> list[str]:
    where, shared = printable(str(proposal.cache)), proposal.bytes_shared
    if not proposal.bytes_freed + shared:
        return [f"There is nothing in {where} to delete."]
    rest = [f"Another {size(shared)} stays until the environments that share it are removed."]
    return [f"Emptying {where} frees {size(proposal.bytes_freed)}.", *(rest if shared else [])]
