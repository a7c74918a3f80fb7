from __future__ import annotations

import contextlib
import sys
from typing import Any

import click

from envkit.cli import common
from envkit.errors import bad_usage
from envkit.report import Report
from envkit.source.specs import as_one
from envkit.views.as_json import report_json
from envkit.views.progress import TerminalProgress
from envkit.views.terminal import plan_lines, result_lines
from envkit.workflows.create import create

_NOT_WITH_FROM = ("clone", "require_gpu", "kernel", "shortcut", "with_packages", "fresh", "offline")

_EXAMPLES = """\b
Examples:
  envkit create sleap
  envkit create environment.yml -n tracking
  envkit create sleap-gpu --driver 535 --compute-capability 8.6"""


@click.command("create", cls=common.Command, epilog=f"{common.SOURCES}\n\n{_EXAMPLES}")
@common.source_argument(required=False)
@click.option(
    "--from",
    "copied",
    metavar="REPORT",
    help="Rebuild the environment that a file from `envkit report` describes, in place of SOURCE.",
)
@click.option("--clone", metavar="NAME", help="Copy the environment NAME, in place of SOURCE.")
@common.name_option
@common.prefix_option
@common.yes_option
@click.option("--dry-run", is_flag=True, help="Show the plan, and install nothing.")
@common.require_gpu_option
@common.platform_option
@common.driver_option
@common.capability_option
@common.kernel_option
@common.shortcut_option
@common.with_option
@common.fresh_option
@common.offline_option
@click.option(
    "--force", is_flag=True, help="Install everything again, even if nothing has changed."
)
@common.json_option
def command(
    sources: tuple[str, ...],
    copied: str | None,
    yes: bool,
    platform: str | None,
    driver: str | None,
    capabilities: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Install SOURCE into a new environment, and prove that it works.

    envkit shows its plan and asks before it installs. Besides the forms below, SOURCE may be a
    file from `envkit lock` or `envkit pack`.
    """

    def confirm(proposal: Report) -> bool:
        common.show(plan_lines(proposal), err=as_json)
        return yes or common.ask("Go ahead?", default=not proposal.replaces)

    others = [sources, platform, driver, capabilities, *(options[key] for key in _NOT_WITH_FROM)]
    if copied is not None and not any(others):
        from envkit.cli import create_from

        sys.exit(create_from.run(copied, options, yes=yes, as_json=as_json))
    if not (sources or options["clone"] is not None) or copied is not None:
        advice = (
            "give a recipe from `envkit recipes`, a project's file or folder, or packages"
            "\nor --clone NAME, to copy an environment"
            "\nor --from REPORT, with at most -n, -p and -y"
        )
        raise bad_usage("it is not clear what to create", advice)
    source = as_one(sources) if sources else None
    machine = common.described(platform, driver, capabilities)
    with contextlib.closing(TerminalProgress()) as progress:
        report = create(source, **options, machine=machine, confirm=confirm, progress=progress)
    lines = plan_lines(report) if options["dry_run"] else result_lines(report)
    common.show([report_json(report)] if as_json else lines)
    sys.exit(1 if report.status == "failed" else 0)
