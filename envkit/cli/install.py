from __future__ import annotations

from typing import Any

import click

from envkit.cli import changing, common
from envkit.workflows.change import install

_PACKAGES = """\b
PACKAGE is one of:
  from PyPI   scipy, 'scipy<1.12', 'pandas[excel]'
  from conda  ffmpeg=7, conda-forge::ffmpeg, or any name with --conda
  a project   a wheel, a folder or a git URL"""


@click.command("install", cls=common.Command, epilog=_PACKAGES)
@changing.packages_argument(required=False)
@click.option("--conda", is_flag=True, help="Take the packages from conda, not from PyPI.")
@click.option(
    "-c",
    "--channel",
    "channels",
    metavar="NAME",
    multiple=True,
    help="Take the packages from this conda channel.",
)
@click.option(
    "-r",
    "--requirement",
    "lists",
    metavar="FILE",
    multiple=True,
    help="Add the packages that a requirements file lists.",
)
@click.option(
    "-e",
    "--editable",
    metavar="FOLDER",
    multiple=True,
    help="Add a project so that your edits to it take effect at once.",
)
@common.kernel_option
@common.shortcut_option
@common.offline_option
@changing.options
def command(
    packages: tuple[str, ...], lists: tuple[str, ...], editable: tuple[str, ...], **options: Any
) -> None:
    """Add packages to an environment. With no -n or -p, they go into the active one.

    Python, CUDA, TensorFlow, PyTorch, JAX and the versions that the recipe fixes stay as they are.
    The change is kept only if the environment then passes its checks.
    """
    words = [*packages, *(f"-r {file}" for file in lists), *(f"-e {path}" for path in editable)]
    changing.run(install, packages=words, **options)
