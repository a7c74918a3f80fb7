"""Options and endings that the commands share."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from envkit.errors import EnvkitError, InputError, bad_usage
from envkit.probe.steps import SECTIONS, section_title
from envkit.progress import printable

if TYPE_CHECKING:
    from envkit.machine.model import Machine

F = TypeVar("F", bound=Callable[..., Any])

SOURCES = """\b
SOURCE is one of:
  a recipe   a name from `envkit recipes`, or a TOML file
  a file     environment.yml, requirements.txt, pyproject.toml, pixi.toml,
             or the output of `conda list --explicit`
  a folder   a project with such a file; name any extras as 'tracker[gpu]'
  packages   one or more names, such as: tensorflow==2.13 scipy"""
# click leaves a paragraph unwrapped only if it starts with \b.
SECTION_LIST = "\b\nSECTION is one of these groups of checks:\n" + "\n".join(
    f"  {section_title(name):<13}{what}" for name, what in SECTIONS.items()
)

name_option = click.option("-n", "--name", metavar="NAME", help="The environment's name.")
prefix_option = click.option(
    "-p", "--prefix", metavar="FOLDER", help="The environment's folder, in place of a name."
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Go ahead without asking.")
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON, for scripts."
)
offline_option = click.option(
    "--offline", is_flag=True, help="Use only packages that are already downloaded."
)
kernel_option = click.option(
    "--kernel", is_flag=True, help="Add the environment to Jupyter's list of kernels."
)
shortcut_option = click.option(
    "--shortcut", is_flag=True, help="Add the application to the Start or desktop menu."
)
platform_option = click.option(
    "--platform",
    metavar="NAME",
    help="Plan for another operating system, such as win-64 or linux-64.",
)
require_gpu_option = click.option(
    "--require-gpu",
    is_flag=True,
    help="Fail if the checks cannot run on a GPU. Without this option, the GPU checks are "
    "then skipped.",
)
driver_option = click.option(
    "--driver",
    metavar="VERSION",
    help="The NVIDIA driver of the machine that will run the environment, if that is not this one, "
    "such as 535.104.",
)
capability_option = click.option(
    "--compute-capability",
    "capabilities",
    metavar="X.Y",
    multiple=True,
    help="The GPU of the machine that will run the environment, by NVIDIA's number for its "
    "generation, such as 8.6. Repeat it for several GPUs.",
)
with_option = click.option(
    "--with",
    "with_packages",
    metavar="WHEEL|PATH|GIT-URL",
    multiple=True,
    help="Install this copy of a package in place of the published one. Repeat it for several.",
)
fresh_option = click.option(
    "--fresh",
    is_flag=True,
    help="Choose the newest packages that fit, not the versions that a lock file records.",
)
skip_option = click.option(
    "--skip",
    metavar="SECTION",
    multiple=True,
    help="Leave out a group of checks, from the list below. Repeat it for several.",
)


def environment_options(function: F) -> F:
    """NAME, or -n NAME, or -p PREFIX."""
    argument = click.argument("environment", metavar="[NAME]", required=False)
    return argument(name_option(prefix_option(function)))


def source_argument(*, required: bool = True) -> Callable[[F], F]:
    """One recipe, file or folder, or any number of packages."""
    metavar = "SOURCE..." if required else "[SOURCE]..."
    return click.argument("sources", metavar=metavar, nargs=-1, required=required)


def one_name(argument: str | None, option: str | None) -> str | None:
    if argument is not None and option is not None:
        raise bad_usage("two names were given", "give one")
    return option if argument is None else argument


def described(platform: str | None, driver: str | None, gpus: tuple[str, ...]) -> Machine | None:
    if platform is None and driver is None and not gpus:
        return None
    from envkit.machine.detect import describe_machine

    return describe_machine(platform, driver, gpus)


def show(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(line, err=err)


def ask(question: str, *, default: bool) -> bool:
    """True if the user agrees. Any other answer ends the command."""
    click.echo(f"{question} [{'Y/n' if default else 'y/N'}] ", nl=False, err=True)
    answer = ""
    with contextlib.suppress(OSError):  # `nohup` leaves it unreadable, as does a hang-up.
        answer = sys.stdin.readline()
    if not answer:
        click.echo(err=True)
        raise InputError(
            "envkit got no answer, so nothing was changed",
            fault="declined",
            next="add -y to go ahead without being asked",
        )
    if answer.strip().lower() not in (("y", "yes", "") if default else ("y", "yes")):
        raise InputError("stopped, and nothing was changed", fault="declined")
    return True


class Command(click.Command):
    """Ends with a message and an exit code, never a traceback."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except EnvkitError as raised:
            error = raised
        except KeyboardInterrupt:
            error = EnvkitError("interrupted", fault="interrupted")
            error.exit_code = 130
        from envkit.views.as_json import error_json

        click.echo(f"{click.style('error:', fg='red')} {printable(str(error))}", err=True)
        if ctx.params.get("as_json"):
            click.echo(error_json(error))
        sys.exit(error.exit_code)


def section_options(function: F) -> F:
    quick = click.option(
        "--quick",
        is_flag=True,
        help="Run only the fast checks, which leaves out every SECTION below.",
    )
    return quick(skip_option(function))


def workload_options(*, processes: int) -> Callable[[F], F]:
    what = (
        "What to time: recipe (the environment's own application), mobilenet, convnet, sleap, or "
        "the path of a model or a Python script.  [default: recipe]"
    )
    options = (
        click.option("--workload", "--model", metavar="NAME|PATH", help=what),
        click.option(
            "--input-shape",
            "input_shapes",
            metavar="H,W,C",
            multiple=True,
            help="The height, width and channels of an input, if your model does not fix them. "
            "Give it once for each input.",
        ),
        click.option(
            "--device",
            metavar="auto|cpu|gpu",
            default="auto",
            show_default=True,
            help="Where to run the model. auto takes a GPU if there is one.",
        ),
        click.option(
            "--seconds",
            metavar="SECONDS",
            default=2.0,
            show_default=True,
            help="How long to time each run.",
        ),
        click.option(
            "--processes",
            metavar="N",
            default=processes,
            show_default=True,
            help="How many times to repeat the main run, each time in a new Python process.",
        ),
    )

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate
