from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from envkit.cli import common
from envkit.environment.additions import Additions
from envkit.errors import InputError, bad_usage
from envkit.views.as_json import document
from envkit.views.terminal import addition_lines, command_line
from envkit.workflows.manage import remove_environment


@click.command("remove", cls=common.Command, context_settings={"allow_extra_args": True})
@common.environment_options
@common.yes_option
@common.json_option
def command(
    environment: str | None, name: str | None, prefix: str | None, yes: bool, as_json: bool
) -> None:
    """Delete an environment that envkit made. To take out a package, use `envkit uninstall`."""
    _refuse_packages(environment, name, prefix, click.get_current_context().args)

    def confirm(folder: Path, additions: Additions) -> bool:
        common.show(addition_lines(additions, "They will be lost"), err=as_json)
        return yes or common.ask(f"Delete {folder}?", default=False)

    try:
        removal = remove_environment(common.one_name(environment, name), prefix, confirm)
    except InputError as error:
        if environment and error.fault == "no_environment":  # As in `pixi remove scipy`.
            error.also(f"if it is a package, type: {_uninstall('-n', 'NAME', environment)}")
        raise
    assert removal
    if as_json:
        click.echo(document(status="removed", **asdict(removal)))
    else:
        click.echo(f"Removed {removal.prefix}")
        common.show(f"Files that were saved meanwhile are in {path}" for path in removal.saved_in)


def _refuse_packages(
    first: str | None, name: str | None, prefix: str | None, others: list[str]
) -> None:
    """In conda, `remove -n NAME scipy` takes a package out."""
    words = [] if first is None else [first, *others]
    if name is None and prefix is None and words:
        name, *words = words
    if words:
        which = ["-p", prefix or ""] if name is None else ["-n", name]
        raise bad_usage(
            "`envkit remove` deletes one whole environment, so nothing was changed",
            f"to take packages out, type: {_uninstall(*which, *words)}"
            f"\nto delete the environment, type: {command_line(['envkit', 'remove', *which])}",
        )


def _uninstall(*words: str) -> str:
    return command_line(["envkit", "uninstall", *words])
