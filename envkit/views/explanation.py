"""The terminal and JSON views of what `envkit explain` found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict

import click

from envkit.logs.diagnose import Cause, Explanation
from envkit.pasted.judge import ListExplanation
from envkit.progress import joined, printable
from envkit.views.as_json import document, without_checks
from envkit.views.findings import finding_block

_NEXT = (
    "Run `envkit doctor` in the environment that wrote the log. If it finds nothing, look for "
    "the cause in the program or its data, starting from the log's last error."
)


def explanation_json(explanation: Explanation) -> str:
    findings = [
        {
            "fault": cause.fault,
            "severity": cause.severity,
            "summary": cause.summary,
            "fix": cause.fix,
            "evidence": cause.lines,
            "line_numbers": cause.line_numbers,
        }
        | ({"found": cause.found} if cause.found else {})
        for cause in explanation.findings
    ]
    fields = without_checks(explanation.status, findings)
    if isinstance(explanation, ListExplanation):
        lists = {
            key: getattr(explanation, key) for key in ("forms", "shown", "not_shown", "command")
        }
        fields |= {"checks": [*map(asdict, explanation.checks)], "lists": lists}
    return document(**fields, recognised=explanation.recognised)


def explanation_lines(explanation: Explanation) -> Iterator[str]:
    sections = [[*_cause_lines(cause)] for cause in explanation.findings]
    if not explanation.recognised:
        what = "The error in this log" if explanation.unknown_error else "This log"
        verdict = [click.style(f"{what} is not recognised.", bold=True), f"  next    {_NEXT}"]
        if sections:
            verdict += ["", "The log also holds these messages, which may be unrelated to it."]
        sections.insert(0, verdict)
    if isinstance(explanation, ListExplanation):
        sections.append([*_list_lines(explanation)])
    for index, section in enumerate(sections):
        yield from [""] * bool(index) + section


def _cause_lines(cause: Cause) -> Iterator[str]:
    quotes = zip(cause.line_numbers, cause.lines, strict=True)
    found = [*cause.found, *(f"line {number}: {line}" for number, line in quotes)]
    return finding_block(cause.severity, cause.summary, cause.fault, found, cause.fix)


def _list_lines(explanation: ListExplanation) -> Iterator[str]:
    faulty = any(check.status in ("failed", "warned") for check in explanation.checks)
    first, *others = explanation.not_shown
    heading = f"The text was read as {joined(explanation.forms)}."
    yield click.style(heading if faulty else f"{heading} envkit sees no fault in it.", bold=True)
    yield printable(f"  It shows {joined(explanation.shown) or 'no versions'}.")
    yield f"  It does not show {first}. For that, run `{explanation.command}` in the environment."
    if others:
        yield from (f"  Nor does it show {other}." for other in others)
