"""Write docs/faults.md from the checks' own code and the catalogue of log signatures."""

from __future__ import annotations

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from envkit.faults.cures import REPAIRABLE
from envkit.faults.suite import CHECKS, Entry
from envkit.logs.catalogue import known_faults

PAGE = Path(__file__).parents[1] / "docs" / "faults.md"
# For each function that takes a fault's name, the position of that argument.
_TAKERS = {"failed": 0, "warned": 0, "noted": 0, "outcome": 0, "diagnose": 1, "step_failure": 1}
_TAKERS |= {"_judge": 1, "_on_gpus": 2, "in_range": 2}
_HEAD = """\
# Faults

`make faults` writes this page from the checks. A finding names one of these faults, and gives a
cure that is fitted to the environment. A check whose step crashes for no known cause
reports `CHECK_failed`; one that hangs reports `timeout`.
"""


def faults_of(entry: Entry) -> set[str]:
    """Those named in the check's function, and in the functions of its file that it calls."""
    tree = ast.parse(inspect.getsource(sys.modules[entry.function.__module__]))
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    reached = [entry.id]
    found: list[ast.expr] = []
    for node in (node for name in reached for node in ast.walk(functions[name])):
        if isinstance(node, ast.Call):
            called = getattr(node.func, "id", "outcome" if isinstance(node.func, ast.IfExp) else "")
            found += node.args[_TAKERS[called] :][:1] if called in _TAKERS else []
            reached += [called] if called in functions and called not in reached else []
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("fault", "kind"):
            found.append(node.value)
    names = {name for value in found for name in re.findall(r"'(\w+_\w+)'", ast.unparse(value))}
    return names | (
        {"driver_missing", "driver_library_mismatch", "driver_broken"}
        if entry.id == "driver"
        else set()
    )


def lines() -> Iterator[str]:
    by_check = {entry.id: faults_of(entry) for entry in CHECKS}
    yield from (_HEAD, "## By check\n", "| Check | Passes when | Its faults |", "|---|---|---|")
    for entry in CHECKS:
        said = " ".join((entry.function.__doc__ or "").split())
        yield f"| `{entry.id}` | {said} | {_listed(by_check[entry.id])} |"
    yield "\n## By fault\n\n`envkit explain` knows these from logs too.\n"
    yield from ("| Fault | Meaning | Checks | `--fix` |", "|---|---|---|---|")
    for name, fault in sorted(known_faults().items()):
        checks = {check for check, faults in by_check.items() if name in faults}
        meaning = " ".join(fault.meaning.split()).replace("|", "\\|")
        repaired = "yes" if name in REPAIRABLE else ""
        yield f"| `{name}` | {meaning} | {_listed(checks)} | {repaired} |"


def _listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def page() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
