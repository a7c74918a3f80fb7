from __future__ import annotations

import contextlib
import sys

import click

from envkit.cli import common
from envkit.errors import InputError
from envkit.report import Report
from envkit.views.as_json import report_json
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import plan_lines, result_lines
from envkit.workflows.create import create


@click.command("create")
@click.argument("source", required=False)
@click.option(
    "--from", "copied", metavar="REPORT", help="Rebuild a report's packages, in place of SOURCE."
)
@common.name_option
@common.prefix_option
@common.yes_option
@click.option("--dry-run", is_flag=True, help="Show the plan, and install nothing.")
@common.require_gpu_option
@click.option("--platform", metavar="NAME", help="Another machine's system, such as win-64.")
@common.driver_option
@common.capability_option
@click.option("--kernel", is_flag=True, help="Register a Jupyter kernel.")
@click.option("--shortcut", is_flag=True, help="Add the application to the Start or desktop menu.")
@common.with_option
@common.fresh_option
@click.option("--offline", is_flag=True, help="Use the cache alone.")
@click.option("--force", is_flag=True, help="Build it anew, even if nothing has changed.")
@common.json_option
def command(
    source: str | None,
    copied: str | None,
    name: str | None,
    prefix: str | None,
    yes: bool,
    dry_run: bool,
    require_gpu: bool,
    platform: str | None,
    driver: str | None,
    capabilities: tuple[str, ...],
    kernel: bool,
    shortcut: bool,
    with_packages: tuple[str, ...],
    fresh: bool,
    offline: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Install SOURCE and prove that it works.

    SOURCE is a recipe's name, a TOML recipe, an environment.yml, a lock or a pack.
    """

    def confirm(proposal: Report) -> bool:
        common.show(plan_lines(proposal), err=as_json)
        if not yes:
            common.ask("Go ahead?", default=not proposal.replaces)
        return True

    with common.reported(as_json), contextlib.closing(TerminalProgress()) as progress:
        others = (source, require_gpu, platform, driver, capabilities, kernel, shortcut)
        if copied is not None and not any((*others, with_packages, fresh, offline)):
            from envkit.cli import create_from

            sys.exit(
                create_from.run(
                    copied, name, prefix, progress, yes=yes, dry_run=dry_run, as_json=as_json
                )
            )
        if source is None or copied is not None:
            advice = (
                "give a recipe from `envkit recipes`; or --from REPORT, with at most -n, -p and -y"
            )
            raise InputError("it is not clear what to create", fault="bad_usage", next=advice)
        report = create(
            source,
            name=name,
            prefix=prefix,
            machine=common.described(platform, driver, capabilities),
            dry_run=dry_run,
            require_gpu=require_gpu,
            kernel=kernel,
            shortcut=shortcut,
            with_packages=with_packages,
            fresh=fresh,
            offline=offline,
            force=force,
            confirm=confirm,
            progress=progress,
        )
    lines = plan_lines(report) if dry_run else result_lines(report)
    common.show([report_json(report)] if as_json else lines)
    sys.exit(1 if report.status == "failed" else 0)
