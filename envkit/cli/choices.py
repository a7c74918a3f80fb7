"""What can come next on a command line, read from the commands' own parameters."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from envkit.cli import COMMANDS
from envkit.cli.habits import in_own_words
from envkit.errors import EnvkitError
from envkit.system import folders

Choices = tuple[str, dict[str, str]]
"""Which paths the shell should add (`files`, `folders`, or `words` for none); words with hints."""
Given = Mapping[str | None, str]
"""The values on the line so far, by their parameters' names."""

_NOTHING: Choices = ("words", {})
_OWN_ENVIRONMENTS_ALONE = (
    "create",
    "verify",
    "remove",
    "install",
    "uninstall",
    "update",
    "restore",
    "info",
    "export",
    "pack",
)
_ANY_ENVIRONMENT = ("doctor", "report", "bench", "compare")


def choices(root: click.Context, words: Sequence[str]) -> Choices:
    """`words` follow the program's name. The last is being typed, and may be empty."""
    *before, typed = words
    assert isinstance(root.command, click.Group)
    if not before:
        found = _options(root.command, root) if typed.startswith("-") else COMMANDS
        return _starting(("words", found), typed)
    before = in_own_words(before)
    if not (command := root.command.get_command(root, before[0])):
        return _NOTHING
    options = {name: param for param in command.params for name in param.opts if name[0] == "-"}
    given: dict[str | None, str] = {}
    waiting: click.Parameter | None = None
    count, ended = 0, False
    for word in before[1:]:
        if waiting:
            given[waiting.name], waiting = word, None
        elif ended or word == "-" or not word.startswith("-"):
            if argument := _argument(command, count):
                given[argument.name] = word
            count += 1
            ended = ended or before[0] == "run"  # The options that follow are the program's.
        elif word == "--":
            ended = True
        elif _takes_value(options.get(word)):
            waiting = options[word]
        elif option := options.get(word.partition("=")[0]):
            given[option.name] = word.partition("=")[2]
    if not waiting and not ended and typed.startswith("-"):
        name, equals, typed_value = typed.partition("=")
        if not equals:
            return _starting(("words", _options(command, root)), typed)
        if not _takes_value(options.get(name)):
            return _NOTHING
        waiting, typed = options[name], typed_value
    param = waiting or _argument(command, count)
    return _starting(_values(param, before, given), typed) if param else _NOTHING


def _takes_value(param: click.Parameter | None) -> bool:
    return isinstance(param, click.Option) and not param.is_flag


def _argument(command: click.Command, position: int) -> click.Parameter | None:
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    return next((a for n, a in enumerate(arguments) if n == position or a.nargs == -1), None)


def _starting(found: Choices, typed: str) -> Choices:
    paths, words = found
    return paths, {w: hint for w, hint in words.items() if w.startswith(typed) and w.isprintable()}


def _options(command: click.Command, root: click.Context) -> dict[str, str]:
    options = [param for param in command.get_params(root) if isinstance(param, click.Option)]
    shown = [option for option in options if not option.hidden]
    return {name: o.help or "" for o in shown for name in (*o.opts, *o.secondary_opts)}


def _values(param: click.Parameter, before: Sequence[str], given: Given) -> Choices:
    name, metavar, command = param.name, param.metavar or "", before[0]
    if isinstance(param.type, click.Choice):
        return "words", dict.fromkeys(map(str, param.type.choices), "")
    if re.fullmatch(r"[a-z]+(\|[a-z]+)+", metavar):
        return "words", dict.fromkeys(metavar.split("|"), "")
    if name == "topic":
        return "words", {} if before[1:] else COMMANDS
    if name == "ignored":
        return _NOTHING
    if command == "run" and name == "words" and not before[1:]:
        return "files", _environments(command)
    if name in ("source", "sources"):
        recipes = sorted(path.stem for path in folders.recipes_dir().glob("*/*.toml"))
        return "files", dict.fromkeys(recipes, "recipe")
    if name == "environment" and given.keys() & {"name", "prefix"}:
        return _NOTHING
    if name in ("name", "environment") or "--clone" in param.opts:
        return "words", _environments(command)
    if name == "packages":  # A new package may be a wheel or a folder.
        return ("files", {}) if command == "install" else ("words", _packages(given))
    if name == "revision":
        return "words", _revisions(given)
    if command == "compare" and isinstance(param, click.Argument):
        return "files", _environments(command)
    if name in ("platform", "platforms"):
        from envkit.machine.platforms import ALL_PLATFORMS

        return "words", dict.fromkeys(ALL_PLATFORMS, "")
    if name == "profiles":
        return "words", _profiles(before)
    if name == "skip":
        from envkit.probe.steps import SECTIONS, section_title

        return "words", {section_title(name): what for name, what in SECTIONS.items()}
    if "FOLDER" in metavar:
        return "folders", {}
    is_path = isinstance(param, click.Argument) or re.search("FILE|PATH|REPORT", metavar)
    return ("files", {}) if is_path else _NOTHING


def _environments(command: str) -> dict[str, str]:
    from envkit.environment.find import named_environments
    from envkit.environment.record import made_by_envkit

    named = named_environments(any_kind=command in _ANY_ENVIRONMENT)
    own = command in _OWN_ENVIRONMENTS_ALONE
    return {name: str(path) for path, name in named.items() if not own or made_by_envkit(path)}


def _prefix(given: Given) -> Path:
    from envkit.environment.find import find_prefix

    name = given.get("name", given.get("environment"))
    return find_prefix(name, given.get("prefix"), or_active=True)


def _packages(given: Given) -> dict[str, str]:
    from envkit.solve.lock import read_lock
    from envkit.system.layout import Layout

    with contextlib.suppress(EnvkitError, OSError):
        lock = read_lock(Layout(_prefix(given)).own_files / "lock.json")
        conda = {package.name: package.version for package in lock.conda}
        return conda | {package.name: package.version for package in lock.pip_packages}
    return {}


def _revisions(given: Given) -> dict[str, str]:
    from envkit.environment.history import revisions_of

    with contextlib.suppress(EnvkitError, OSError):
        return {str(found.number): found.action for found in revisions_of(_prefix(given))}
    return {}


def _profiles(before: Sequence[str]) -> dict[str, str]:
    from envkit.matrix.file import USUAL_NAME, is_matrix_file, read_matrix
    from envkit.matrix.model import BUILT_IN

    profiles = dict(BUILT_IN)
    named = [Path(word.removeprefix("--file=")) for word in (*before, USUAL_NAME)]
    if path := next(filter(is_matrix_file, named), None):
        with contextlib.suppress(EnvkitError):
            profiles |= read_matrix(path).custom
    return {name: profile.summary for name, profile in profiles.items()}
