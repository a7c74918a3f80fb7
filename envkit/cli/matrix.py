from __future__ import annotations

import contextlib
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from envkit.cli import common
from envkit.errors import bad_usage
from envkit.matrix.model import LEVELS
from envkit.system import files
from envkit.workflows.guard import translate_errors

_EXIT_CODES = {"passed": 0, "failed": 1, "error": 3, "interrupted": 130}
_LEVEL = click.Choice(LEVELS, case_sensitive=False)


@click.command("matrix", cls=common.Command, epilog=common.SOURCES)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option(
    "-f",
    "--file",
    metavar="FILE",
    help="The file that lists what to test.  [default: envkit-matrix.toml]",
)
@click.option(
    "--platform",
    "platforms",
    metavar="NAME",
    multiple=True,
    help="The platforms to test.  [default: linux-64,win-64]",
)
@click.option(
    "--profile",
    "profiles",
    metavar="NAME",
    multiple=True,
    help="The kinds of machine to test. `host` is this machine as it is.  [default: no-gpu, "
    "old-driver, pascal, volta, turing, ampere, ada, hopper, blackwell]",
)
@click.option(
    "--expect",
    metavar="CELLS=FAULT",
    multiple=True,
    help="Expect envkit to refuse these cells with this fault, as in "
    "blackwell=gpu_arch_unsupported.",
)
@click.option("--level", type=_LEVEL, help="Stop each cell at this level.")
@click.option("--require-level", type=_LEVEL, help="Fail any cell that does not reach this level.")
@click.option("--require-gpu", is_flag=True, help="Test this machine, and fail if it has no GPU.")
@click.option(
    "--shard", metavar="I/N", help="Split the cells into N parts, and run only part I, as in 2/4."
)
@common.with_option
@common.fresh_option
@click.option("--junit", metavar="FILE", help="Write the results to FILE as JUnit XML.")
@click.option("-o", "--output", metavar="FILE", help="Write the results to FILE as JSON.")
@click.option(
    "--summary",
    metavar="FILE",
    envvar="GITHUB_STEP_SUMMARY",
    help="Add the results to the end of FILE, as Markdown.  [default: $GITHUB_STEP_SUMMARY]",
)
@click.option(
    "--github-jobs",
    is_flag=True,
    help="Test nothing, and print the list of jobs for GitHub Actions.",
)
@common.json_option
def command(
    junit: str | None,
    output: str | None,
    summary: str | None,
    github_jobs: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Test each SOURCE on each platform and kind of machine.

    Each combination is a cell. A cell goes through these levels, as far as this machine allows:

    \b
    resolve  choose the versions, and find or make their lock
    files    check that every locked file still exists
    verify   install into a scratch folder, and run the checks

    SOURCE may also be a lock file or a matrix file. With no SOURCE and no envkit-matrix.toml,
    envkit's own recipes are tested, up to the level `files`.
    """
    # Imported here, so that completing this command's options stays quick.
    from envkit.matrix.grid import matrix_lines
    from envkit.matrix.outputs import matrix_json, matrix_junit, matrix_markdown
    from envkit.matrix.result import MatrixInterrupted
    from envkit.views.progress import TerminalProgress
    from envkit.workflows.matrix import run_matrix

    if github_jobs:
        click.echo(_job_list(asked))
        return
    _check_outputs([junit, output, summary], [*asked["sources"], asked["file"]])
    with contextlib.closing(TerminalProgress()) as progress:
        try:
            result = run_matrix(**asked, progress=progress)
        except MatrixInterrupted as interrupted:
            result = interrupted.result
    common.show(matrix_lines(result), err=as_json)
    with translate_errors():
        if junit:
            files.write_output(Path(junit), matrix_junit(result))
        if output:
            files.write_output(Path(output), matrix_json(result) + "\n")
        if summary:
            Path(summary).parent.mkdir(parents=True, exist_ok=True)
            with open(summary, "ab") as page:  # Other commands of the step write there too.
                page.write(f"\n{matrix_markdown(result)}".encode(errors="replace"))
    if as_json:
        click.echo(matrix_json(result))
    sys.exit(_EXIT_CODES[result.status])


def _job_list(asked: dict[str, Any]) -> str:
    """On one line and with no other key, since GitHub takes each key for an axis."""
    from envkit.workflows.matrix import matrix_jobs

    if asked["shard"] or asked["require_gpu"]:
        raise bad_usage(
            "the job list covers the whole matrix, on runners with no GPU",
            "leave out --shard and --require-gpu",
        )
    jobs = matrix_jobs(**{key: asked[key] for key in ("sources", "file", "platforms", "profiles")})
    return json.dumps({"include": [asdict(job) for job in jobs]})


def _check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    taken = {os.path.realpath(path) for path in filter(None, inputs) if os.path.isfile(path)}
    for path in filter(None, outputs):
        files.require_writable(path)
        if os.path.realpath(path) in taken:
            raise bad_usage(f"{path} is named twice", "name another file")
        if os.path.isfile(path) or not os.path.exists(path):  # A device can take several.
            taken.add(os.path.realpath(path))
