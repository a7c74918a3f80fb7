from __future__ import annotations

import click

from envkit.cli import common
from envkit.progress import printable
from envkit.views.as_json import document
from envkit.views.terminal import command_line
from envkit.workflows.collector import USUAL_NAME, write_collector


@click.command("collector", cls=common.Command)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    default=USUAL_NAME,
    show_default=True,
    help="The file to write.",
)
@common.json_option
def command(output: str, as_json: bool) -> None:
    """Write one small script that makes a report on a computer that does not have envkit.

    Send it to the user. It needs no network, and runs on any system with Python 3.7 or newer.
    """
    path = write_collector(output)
    if as_json:
        return common.show([document(path=path)])
    lines = [
        f"Wrote {path}",
        "Send it to the user, to run with the Python of the environment that does not work:",
        f"  {command_line(['python', path.name, '-o', 'report.json'])}",
        "Then check the file that they send back:",
        "  envkit doctor --from report.json",
    ]
    common.show(map(printable, lines))
