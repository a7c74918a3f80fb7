"""Write docs/commands.md and docs/faults.md from the code. Run by `make docs`."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from envkit import cli
from envkit.cli.habits import ALIASES
from envkit.faults.model import Fault, faults, rules

DOCS = Path(__file__).parents[1] / "docs"
_GENERATED = "<!-- `make docs` writes this page from the code. Do not edit it by hand. -->"
_COMMANDS = """\
# Commands

This page lists every command of envkit with its arguments and options. `envkit help COMMAND` prints
the same text, and `envkit --version` prints envkit's version. Words in square brackets are
optional, and `...` means that you can give several. The exit codes and the output of `--json` are
described in [Exit codes, JSON and the Python API](api.md)."""
_FAULTS = """\
# Faults

A fault is a kind of problem that envkit knows by name. Use this page to look up the name of a
[fault](#faults-from-a-to-z) or of a [check](#checks-from-a-to-z) that you see in envkit's output or
in a report. The cure is not listed here, because envkit prints one that fits the environment.

Some names are not in the tables. A check that fails for an unknown reason reports its own name
followed by `_failed`. A recipe's [smoke script](recipes.md#the-smoke-script) can add checks of its
own. envkit's errors about a command or a file, such as `bad_usage`, explain themselves."""
_FAULT_COLUMNS = """\
"Found by" names the checks that find the fault in an environment. It says "logs" if
`envkit explain` recognises the fault in a log. "Repair" says whether `envkit doctor --fix` can
repair it."""


def commands_page() -> Iterator[str]:
    yield _COMMANDS
    for group, summaries in cli.GROUPS.items():
        yield f"## {group}"
        rows = ((f"[`{name}`](#envkit-{name})", summary) for name, summary in summaries.items())
        yield _table(["Command", "What it does"], rows)
        for name in summaries:
            yield from _command(name)


def _command(name: str) -> Iterator[str]:
    root = click.Context(cli.envkit, info_name="envkit", **cli.envkit.context_settings)
    command = cli.envkit.get_command(root, name)
    assert command is not None
    context = click.Context(command, info_name=name, parent=root)
    yield f"### envkit {name}"
    yield _block(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
    yield from _paragraphs(command.help)
    yield from _paragraphs(command.epilog)
    if aliases := [f"`envkit {alias}`" for alias, meant in ALIASES.items() if meant == name]:
        yield f"You can also type {' or '.join(aliases)}."
    options = (param for param in command.params if isinstance(param, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    if rows := [(f"`{flags}`", _escaped(" ".join(text.split()))) for flags, text in records]:
        yield _table(["Option", "Meaning"], rows)


def _paragraphs(text: str | None) -> Iterator[str]:
    """click keeps the layout of a paragraph whose first line is a backspace, and so does this."""
    for paragraph in filter(None, inspect.cleandoc(text or "").split("\n\n")):
        if paragraph.startswith("\b\n"):
            yield _block(paragraph.removeprefix("\b\n"))
        else:
            words = _escaped(" ".join(paragraph.split()))
            yield textwrap.fill(words, 100, break_on_hyphens=False, break_long_words=False)


def faults_page() -> Iterator[str]:
    yield from (_FAULTS, "## Faults from A to Z", _FAULT_COLUMNS)
    columns = ["Fault", "Meaning", "Found by", "Repair"]
    yield _table(columns, sorted(map(_fault_row, faults().values())))
    yield "## Checks from A to Z"
    yield "[What the checks prove](checks.md) explains how they work."
    rows = ((f"`{rule.id}`", _escaped(rule.passes_when)) for rule in rules())
    yield _table(["Check", "It passes when"], sorted(rows))


def _fault_row(fault: Fault) -> tuple[str, ...]:
    finders = sorted(f"`{rule.id}`" for rule in fault.checks)
    if fault.text.signatures:
        finders.append("logs")
    meaning = _escaped(" ".join(fault.text.meaning.split()))
    return f"`{fault.name}`", meaning, ", ".join(finders), "yes" if fault.repair else ""


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (head, *rows)]
    first, *others = (f"| {line} |" for line in lines)
    return "\n".join([first, "|---" * len(head) + "|", *others])


def _block(text: str) -> str:
    return f"```text\n{text}\n```"


def _escaped(text: str) -> str:
    """Protect the characters that Markdown would act on, outside of code spans."""
    return re.sub(r"(`[^`]*`)|[\\<*~$]", lambda found: found[1] or f"\\{found[0]}", text)


def pages() -> dict[Path, str]:
    blocks = {"commands.md": commands_page(), "faults.md": faults_page()}
    return {DOCS / name: "\n\n".join([*page, _GENERATED]) + "\n" for name, page in blocks.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
