"""The terminal views. Lines are never wrapped or cut, so a pasted log keeps whole paths."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import click

from envkit.environment.additions import Additions
from envkit.environment.target import Target
from envkit.faults.outcome import Check, Finding, gpu_runs
from envkit.machine.model import Machine
from envkit.probe.facts import SWITCHED_OFF
from envkit.probe.steps import section_title
from envkit.progress import condensed
from envkit.progress import printable as printable
from envkit.report import Diagnosis, Download, Fix, Report, coverage_of
from envkit.source.model import Origin
from envkit.views.findings import finding_lines

_COLOURS = {"failed": "red", "warned": "yellow", "skipped": "cyan", "passed": "green"}
_ORIGINS: dict[Origin, str] = {
    "shipped lock": "in the versions that envkit ships",
    "fresh solve": "in versions chosen just now",
    "lock file": "in the versions that the lock file records",
    "pack": "all taken from the pack",
}
REPLACED = "Added ones move to the new environment, and changed ones to a folder beside it"


def command_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def size(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def plan_lines(report: Report) -> Iterator[str]:
    yield click.style(f"Plan for {report.name}", bold=True)
    yield f"  folder    {report.prefix}"
    yield printable(f"  machine   {machine_words(report.machine)}")
    if download := report.download:
        counts = f"{download.conda_packages} conda and {download.pypi_packages} PyPI packages"
        yield f"  download  {amount(download)}: {counts}, {_ORIGINS[download.source]}"
    if report.plan.cuda:
        yield (
            "  licence   CUDA and cuDNN come under NVIDIA's terms: "
            "https://docs.nvidia.com/cuda/eula"
        )
    for reason in report.plan.reasons:
        yield printable(f"  - {reason}")
    for warning in report.plan.warnings:
        yield f"  {click.style('warning:', fg='yellow')} {printable(warning)}"
    if report.replaces is not None:
        yield "This replaces the environment that is there, once the new one has passed."
        yield from addition_lines(report.replaces, REPLACED)


def amount(download: Download) -> str:
    if not download.unknown_sizes:
        return size(download.bytes)
    if download.bytes < 100_000:
        return "size unknown"
    packages = _counted(download.unknown_sizes, "package")
    return f"{size(download.bytes)}, and {packages} of unknown size"


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"


def addition_lines(additions: Additions, fate_of_files: str) -> Iterator[str]:
    lists = {
        "These packages were added to it, and will be lost:": additions.packages,
        f"These files were added or changed. {fate_of_files}:": additions.files,
    }
    for heading, names in lists.items():
        if names:
            yield click.style(heading, fg="yellow")
            yield from (printable(f"  {name}") for name in condensed(names))


def result_lines(report: Report) -> Iterator[str]:
    yield click.style(f"Checks of {report.name}", bold=True)
    yield from _aligned(report.checks)
    yield from finding_lines(report.findings, report.checks)
    yield ""
    if report.carried:
        yield "These files of yours were carried into the new environment:"
        yield from (printable(f"  {name}") for name in condensed(report.carried))
    for folder in report.saved_in:
        yield f"Files of yours that could not stay in place are in {folder}"
    yield from _verdict(report)


def _aligned(checks: Sequence[Check]) -> Iterator[str]:
    width = max([15, *(len(check.id) for check in checks)])
    for check in checks:
        yield _status_line(check.status, f"{check.id:<{width}} {check.summary}")


def _status_line(status: str, text: str) -> str:
    return f"  {click.style(f'{status:<8}', fg=_COLOURS[status])} {printable(text)}"


def _in_brief(checks: Sequence[Check], findings: Iterable[Finding]) -> Iterator[str]:
    """Checks share a line unless they have something to say that no finding has said."""
    told = {finding.check for finding in findings}
    lines: dict[tuple[str, str], list[str]] = {}
    for check in sorted(checks, key=lambda check: [*_COLOURS].index(check.status)):
        says = "" if check.status == "passed" or check.id in told else f": {check.summary}"
        lines.setdefault((check.status, says), []).append(check.id)
    for (status, says), names in lines.items():
        yield _status_line(status, ", ".join(names) + says)


def problems_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity != "info"]


def _first_cause(findings: Iterable[Finding]) -> Iterator[str]:
    """After several findings, the first may have left the screen."""
    if len(problems := problems_in(findings)) > 1:
        yield printable(f"Start with the first: {problems[0].summary}")


def _verdict(report: Report) -> Iterator[str]:
    if not report.passed:
        yield click.style(f"{report.name} failed its checks.", fg="red", bold=True)
        yield from _first_cause(report.findings)
        if report.rolled_back:
            yield "The earlier environment is back in place, as it was."
        elif report.download:
            yield f"It stays in {report.prefix}, marked as failed, so that you can look into it."
        return
    if report.switched_off:
        left_out = _sections(report.switched_off)
        yield f"No check failed. These groups were left out, and so are not proved: {left_out}."
        return
    if report.unchanged_since:
        yield (
            "Nothing to do: no file has changed since these checks ran at "
            f"{report.unchanged_since}."
        )
        yield "Add --force to install it again, or --fresh to look for newer packages."
    where = "on the GPU" if report.gpu_proved else "on the CPU"
    yield click.style(f"{report.name} works {where}.", fg="green", bold=True)
    yield from (f"Not yet proved: {gap}" for gap in report.not_proved)
    yield from (f"Wrote {path}" for path in report.launchers)
    yield printable(f"Start it with: {command_line(report.start)}")


def target_words(target: Target) -> str:
    state = "active" if target.active else "not active"
    return f"{target.prefix} ({target.maker or target.kind}, {state})"


def machine_words(machine: Machine) -> str:
    cards = Counter(gpu.name for gpu in machine.gpus)
    parts = [
        machine.platform + (" (as you described it)" if machine.described else ""),
        machine.system + (" under WSL" if machine.wsl else ""),
        f"glibc {machine.glibc}" if machine.glibc else "",
        "AVX" if machine.avx else "",
        f"driver {machine.driver}" if machine.driver else "",
        *(f"{n} x {name}" if n > 1 else name for name, n in cards.items()),
        "" if cards else "no NVIDIA GPU found",
    ]
    return ", ".join(filter(None, parts))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield click.style(printable(line.rstrip()), bold=row is header)


def check_lines(diagnosis: Diagnosis, *, brief: bool = False) -> Iterator[str]:
    checks = [check for check in diagnosis.checks if check.summary != SWITCHED_OFF]
    yield from _in_brief(checks, diagnosis.findings) if brief else _aligned(checks)
    times = [
        f"{section_title(name)} {took:.1f} s"
        for name, took in diagnosis.sections.items()
        if took is not None
    ]
    yield f"  Time taken: {', '.join(times)}"


def _sections(names: Iterable[str]) -> str:
    return ", ".join(map(section_title, names))


def verdict(diagnosis: Diagnosis) -> str:
    """One line, which says "No errors" only if checks covered all that is there to be checked."""
    severities = [finding.severity for finding in diagnosis.findings]
    errors, warnings = severities.count("error"), _counted(severities.count("warning"), "warning")
    if errors:
        return f"{_counted(errors, 'error')} and {warnings}."
    coverage = coverage_of(diagnosis)
    if coverage.missed:
        return f"Not everything was checked. The checks that ran gave no errors and {warnings}."
    *others, last = coverage.checked
    said = f"No errors and {warnings} in {', '.join(others)}{' and ' * bool(others)}{last}."
    if diagnosis.gpu_proved:
        return f"{said} Test calculations ran on the GPU."
    runs = {check.status for check in gpu_runs(diagnosis.checks)}
    ran = "Not every framework" if "passed" in runs else "Nothing"
    return f"{said} {ran} was run on a GPU." if runs else said


def gap_lines(diagnosis: Diagnosis) -> Iterator[str]:
    """What the verdict leaves open."""
    yield from (printable(f"Not proved: {gap}") for gap in diagnosis.not_proved)
    if off := [name for name, took in diagnosis.sections.items() if took is None]:
        yield f"Groups of checks left out: {_sections(off)}."


def is_clean(diagnosis: Diagnosis) -> bool:
    return not problems_in(diagnosis.findings) and not coverage_of(diagnosis).missed


def closing_lines(diagnosis: Diagnosis) -> Iterator[str]:
    colour = "green" if is_clean(diagnosis) else "yellow" if diagnosis.passed else "red"
    yield click.style(printable(verdict(diagnosis)), fg=colour, bold=True)
    yield from _first_cause(diagnosis.findings)
    yield from gap_lines(diagnosis)


def doctor_lines(diagnosis: Diagnosis) -> Iterator[str]:
    target = diagnosis.facts.target
    yield click.style(printable(f"Diagnosis of {target.name}"), bold=True)
    yield printable(f"  folder   {target_words(target)}")
    yield printable(f"  machine  {machine_words(diagnosis.facts.machine)}")
    yield from finding_lines(diagnosis.findings, diagnosis.checks)
    yield from ("", click.style("Checks", bold=True))
    yield from check_lines(diagnosis, brief=bool(problems_in(diagnosis.findings)))
    if diagnosis.fixes:
        yield from ("", *fix_lines(diagnosis.fixes))
    yield from ("", *closing_lines(diagnosis))


def fix_lines(fixes: Iterable[Fix]) -> Iterator[str]:
    for fix in fixes:
        verdict = "applied but unproved" if fix.verdict == "unproved" else fix.verdict
        yield f"{click.style(verdict, bold=True)}: {printable(fix.description)}"
        yield from (printable(f"  {line}") for line in fix.reason.splitlines())
