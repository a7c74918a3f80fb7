"""The words that every view shares, and the terminal's view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import click

from envkit.matrix.result import CellResult, MatrixResult, Untested
from envkit.views.terminal import printable

_REACHED = {"resolve": "resolved", "files": "files", "verify": "verified"}
_ENDED = {"failed": "FAILED", "error": "ERROR", "interrupted": "stopped"}
_COLOURS = {"verified": "green", "on GPU": "green", "CPU only": "yellow"}
_COLOURS |= {"FAILED": "red", "ERROR": "red"}
_MEANINGS = {
    "on GPU": "installed, and its kernels ran on this machine's GPU",
    "verified": "installed, and passed every check that needs no GPU",
    "CPU only": "the CPU build was installed and passed; this GPU would not be used",
    "files": "resolved, and every file that it needs exists; not installed",
    "resolved": "a stack and a lock were found; not installed",
    "refused": "refused, as declared",
    "skipped": "the recipe is not meant for it",
    "FAILED": "see above",
    "ERROR": "the work could not be done; see above",
    "stopped": "the run was interrupted first",
}


def word(cell: CellResult) -> str:
    if cell.status == "passed" and cell.level == "verify" and cell.leaves_gpu_idle:
        return "CPU only"
    if cell.status == "passed" and cell.level:
        return "on GPU" if cell.gpu_proved else _REACHED[cell.level]
    return _ENDED.get(cell.status, cell.status)


def grid(result: MatrixResult) -> tuple[list[str], list[list[str]]]:
    """A row for each recipe and platform, and a column for each profile."""
    profiles = [*dict.fromkeys(cell.profile for cell in result.cells)]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for cell in result.cells:
        rows.setdefault((cell.recipe, cell.platform), {})[cell.profile] = word(cell)
    body = [[*names, *(row.get(name, "-") for name in profiles)] for names, row in rows.items()]
    return ["Recipe", "Platform", *profiles], body


def account(cell: CellResult) -> str:
    """Why a cell went no further, with the evidence and the cure of a failure."""
    head, *rest = cell.reason.split("\n")
    lines = [f"{head} [{cell.fault}]" if cell.fault else head]
    if cell.is_bad:
        first, *others = [finding for finding in cell.findings if finding.severity == "error"]
        evidence = next((check.evidence for check in cell.checks if check.id == first.check), ())
        lines += [*rest, *evidence[-8:], *([f"next: {first.fix}"] if first.fix else [])]
        lines += [f"also: {finding.summary} [{finding.fault}]" for finding in others]
    return printable("\n".join(lines))


def notes(result: MatrixResult) -> list[tuple[str, str, str]]:
    """A label, the cells and the text. Cells with one cause share a note, and failures are last."""
    groups: dict[tuple[str, str], list[CellResult]] = {}
    for cell in sorted(result.cells, key=lambda cell: cell.is_bad):
        if cell.reason and (cell.status != "passed" or cell.level != result.level):
            groups.setdefault((word(cell), account(cell)), []).append(cell)
        for text in warnings_of(cell):
            groups.setdefault(("warning", text), []).append(cell)
    gaps: dict[str, list[Untested]] = {}
    for gap in result.untested:
        gaps.setdefault(gap.platform, []).append(gap)
    return [
        ("not tested", one_line(f"{', '.join(g.recipe for g in same)} on {name}"), same[0].advice)
        for name, same in gaps.items()
    ] + [(label, _naming(cells), text) for (label, text), cells in groups.items()]


def warnings_of(cell: CellResult) -> list[str]:
    """Those of the plan and of the checks."""
    texts = [*cell.plan.warnings] if cell.plan and cell.level else []
    if cell.lock == "fresh solve":
        texts.append("No lock was used: it was solved anew, and users may get other versions.")
    texts += [f"{f.summary} [{f.fault}]" for f in cell.findings if f.severity == "warning"]
    return [*map(printable, texts)]


def tally(result: MatrixResult) -> list[tuple[int, str, str]]:
    counts = Counter(map(word, result.cells))
    return [(counts[name], name, meaning) for name, meaning in _MEANINGS.items() if counts[name]]


def verdict(result: MatrixResult) -> str:
    what = f"Shard {result.shard}" if result.shard else "The matrix"
    if not result.cells:
        return f"{what} has no cells: there are more shards than installs."
    ending = {"error": "could not be finished", "interrupted": "was interrupted"}
    gaps = []
    if not any(cell.level == "verify" for cell in result.cells):
        gaps.append("No cell was verified.")
    elif not any(cell.gpu_proved for cell in result.cells):
        gaps.append("No cell was proved on a GPU.")
    return " ".join([f"{what} {ending.get(result.status, result.status)}.", *gaps])


def matrix_lines(result: MatrixResult) -> Iterator[str]:
    if result.cells:
        yield from _table(*grid(result))
    for label, cells, text in notes(result):
        yield from ("", f"{click.style(label, fg=_COLOURS.get(label))}: {cells}")
        yield from (f"  {line}" for line in text.split("\n"))
    yield ""
    yield from (f"{count:>4} {name:<9} {meaning}" for count, name, meaning in tally(result))
    yield click.style(verdict(result), fg="green" if result.passed else "red", bold=True)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _naming(cells: list[CellResult]) -> str:
    if len(cells) > 9:
        platforms = ", ".join(dict.fromkeys(cell.platform for cell in cells))
        recipes = ", ".join(dict.fromkeys(cell.recipe for cell in cells))
        return one_line(f"{len(cells)} cells of {recipes} on {platforms}")
    rows: dict[str, list[str]] = {}
    for cell in cells:
        rows.setdefault(f"{cell.recipe} on {cell.platform}", []).append(cell.profile)
    return one_line("; ".join(f"{row} ({', '.join(names)})" for row, names in rows.items()))


def _table(header: list[str], body: list[list[str]]) -> Iterator[str]:
    rows = [[*map(one_line, row)] for row in (header, *body)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        padded = [*map(str.ljust, row[:-1], widths), row[-1]]
        yield "  ".join(
            click.style(text, fg=_COLOURS.get(text.rstrip()), bold=not number or None)
            for text in padded
        )
