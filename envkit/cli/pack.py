from __future__ import annotations

import contextlib
from dataclasses import asdict
from typing import Any

import click

from envkit.cli import common
from envkit.source.specs import as_one
from envkit.system import files
from envkit.views.as_json import document
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import command_line, printable, size
from envkit.workflows.pack import pack


@click.command("pack", cls=common.Command, epilog=common.SOURCES)
@common.source_argument(required=False)
@click.option("-n", "--name", metavar="NAME", help="Pack the environment NAME, in place of SOURCE.")
@common.prefix_option
@click.option(
    "-o", "--output", metavar="FILE", help="The file to write.  [default: NAME.PLATFORM.pack]"
)
@common.platform_option
@common.driver_option
@common.capability_option
@click.option(
    "--require-gpu",
    is_flag=True,
    help="Pack the GPU build, if the recipe can use either a GPU or the CPU.",
)
@click.option("--kernel", is_flag=True, help="Include what `create --kernel` needs.")
@common.with_option
@common.fresh_option
@common.json_option
def command(
    sources: tuple[str, ...],
    platform: str | None,
    driver: str | None,
    capabilities: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Write all of SOURCE's packages to one file, to install on a machine with no network.

    On that machine, run `envkit create FILE`. SOURCE may also be a file from `envkit lock`. With
    -n or -p, the file gets the packages that this environment holds now.
    """
    if options["output"]:
        files.require_writable(options["output"])
    machine = common.described(platform, driver, capabilities)
    with contextlib.closing(TerminalProgress()) as progress:
        packed = pack(
            as_one(sources) if sources else None, **options, machine=machine, progress=progress
        )
    if as_json:
        return common.show([document(**asdict(packed))])
    plan = packed.plan
    lines = [
        f"Wrote {packed.path}: {size(packed.bytes)}, for {plan.platform}",
        *(f"  - {reason}" for reason in plan.reasons),
        *(f"  warning: {warning}" for warning in plan.warnings),
        f"On the other machine, run: {command_line(['envkit', 'create', packed.path.name])}",
    ]
    common.show(map(printable, lines))
