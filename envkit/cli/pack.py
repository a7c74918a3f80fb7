from __future__ import annotations

import contextlib
from dataclasses import asdict

import click

from envkit.cli import common
from envkit.views.as_json import document
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import command_line, printable, size
from envkit.workflows.pack import pack


@click.command("pack")
@click.argument("source")
@click.option("-o", "--output", metavar="FILE", help="By default, NAME.PLATFORM.pack.")
@click.option("--platform", metavar="NAME", help="The other machine's system, such as win-64.")
@common.driver_option
@common.capability_option
@click.option("--require-gpu", is_flag=True, help="Pack the GPU build, where the recipe has both.")
@click.option("--kernel", is_flag=True, help="Include what `create --kernel` needs.")
@common.with_option
@common.fresh_option
@common.json_option
def command(
    source: str,
    output: str | None,
    platform: str | None,
    driver: str | None,
    capabilities: tuple[str, ...],
    require_gpu: bool,
    kernel: bool,
    with_packages: tuple[str, ...],
    fresh: bool,
    as_json: bool,
) -> None:
    """Write SOURCE's lock and all of its packages to one file, for a machine with no network.

    SOURCE is a recipe's name, a TOML recipe, an environment.yml or a lock.
    """
    with common.reported(as_json), contextlib.closing(TerminalProgress()) as progress:
        if output:
            common.require_writable(output)
        packed = pack(
            source,
            output=output,
            machine=common.described(platform, driver, capabilities),
            require_gpu=require_gpu,
            kernel=kernel,
            with_packages=with_packages,
            fresh=fresh,
            progress=progress,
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
