from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import click

from envkit.benchmark.result import result_fields
from envkit.cli import common
from envkit.frameworks.model import frameworks
from envkit.system import files
from envkit.views.bench_page import bench_page
from envkit.views.bench_text import bench_lines
from envkit.views.progress import TerminalProgress
from envkit.workflows.bench import bench, save_result
from envkit.workflows.guard import translate_errors

framework_option = click.option(
    "--framework",
    metavar="|".join(frameworks()),
    help="Which framework to measure, if the environment has several.  [default: the first that "
    "can run the workload]",
)


@click.command("bench", cls=common.Command)
@common.environment_options
@common.workload_options(processes=3)
@click.option(
    "--batch-size",
    "batch_sizes",
    metavar="N",
    multiple=True,
    help="How many images to process at once. Give several with commas.  [default: 8,1,32]",
)
@click.option(
    "--mode",
    "modes",
    metavar="MODE",
    multiple=True,
    help="How the framework runs the model. Give several with commas.  [default: graph,eager,xla "
    "for TensorFlow; jit,eager for JAX; eager,compile for PyTorch]",
)
@framework_option
@click.option("-o", "--output", metavar="FILE", help="The JSON file to save the result in.")
@click.option(
    "--html",
    metavar="[FILE]",
    is_flag=False,
    flag_value="",
    help="Also write a web page with plots.",
)
@common.json_option
def command(
    environment: str | None,
    name: str | None,
    output: str | None,
    html: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how many images a second a model processes in an environment.

    With no NAME, it uses the active environment. The first batch size in the first mode is the
    main run, which is the one that `envkit compare` uses.
    """
    with translate_errors():
        if output and output.lower().endswith((".html", ".htm")) and not html:
            output, html = None, output
        for path in filter(None, (output, html)):
            files.require_writable(path)
        result = bench(common.one_name(environment, name), **options, progress=TerminalProgress())
        if not as_json:
            common.show(bench_lines(result))
        written = [save_result(result, output)]
        if html is not None:
            written.append(Path(html) if html else written[0].with_suffix(".html"))
            files.write_output(written[1], bench_page(result))
    common.show((f"Wrote {path}" for path in written), err=as_json)
    if as_json:
        click.echo(json.dumps(result_fields(result) | {"files": [*map(str, written)]}, indent=2))
    sys.exit(0 if result.passed else 1)
