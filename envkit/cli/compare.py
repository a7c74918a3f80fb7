from __future__ import annotations

import sys
from typing import Any

import click

from envkit.cli import common
from envkit.cli.bench import framework_option
from envkit.views.bench_text import comparison_json, comparison_lines
from envkit.views.progress import TerminalProgress
from envkit.workflows.compare import compare


@click.command("compare", cls=common.Command)
@click.argument("a")
@click.argument("b")
@common.workload_options(processes=4)
@click.option("--batch-size", metavar="N", help="How many images to process at once.  [default: 8]")
@click.option(
    "--mode",
    metavar="graph|eager|xla|jit|compile|script",
    help="How the framework runs the model.  [default: graph for TensorFlow, jit for JAX, eager "
    "for PyTorch]",
)
@framework_option
@click.option("--fail-if-slower", is_flag=True, help="Exit with code 1 when B is slower than A.")
@common.json_option
def command(fail_if_slower: bool, as_json: bool, **options: Any) -> None:
    """Say whether B is slower than A, on the same workload.

    A and B are each a file from `envkit bench`, or an environment's name or folder. Comparing two
    environments is more exact than comparing two files, because they are run in turns.
    """
    comparison = compare(**options, progress=TerminalProgress())
    failed = fail_if_slower and comparison.verdict == "slower"
    common.show(
        [comparison_json(comparison, failed=failed)] if as_json else comparison_lines(comparison)
    )
    sys.exit(1 if failed else 0)
