"""`envkit create --from REPORT`."""

from __future__ import annotations

import contextlib
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from envkit.cli import common
from envkit.views.as_json import document, without_checks
from envkit.views.progress import TerminalProgress
from envkit.views.stored import diagnosis_fields
from envkit.views.terminal import REPLACED, addition_lines, doctor_lines, printable
from envkit.workflows.create_from import Reproduction, create_from


def run(report: str, options: dict[str, Any], *, yes: bool, as_json: bool) -> int:
    def confirm(proposal: Reproduction) -> bool:
        common.show(_plan_lines(proposal), err=as_json)
        return yes or common.ask("Installing packages runs their code. Go ahead?", default=False)

    given = {key: options[key] for key in ("name", "prefix", "dry_run")}
    with contextlib.closing(TerminalProgress()) as progress:
        made = create_from(report, **given, confirm=confirm, progress=progress)
    if as_json:
        fields = diagnosis_fields(made.diagnosis) if made.diagnosis else without_checks("planned")
        own = asdict(replace(made, diagnosis=None))
        del own["diagnosis"]
        common.show([document(**fields | own)])
    else:
        common.show(_result_lines(made) if made.diagnosis else _plan_lines(made))
    return int(bool(made.diagnosis and not made.diagnosis.passed))


def _plan_lines(proposal: Reproduction) -> Iterator[str]:
    yield f"Plan for {proposal.name}, a copy of the report's environment"
    yield f"  folder       {proposal.prefix}"
    for source, packages in (("conda-forge", proposal.conda), ("PyPI", proposal.pypi)):
        yield from textwrap.wrap(
            " ".join(packages) or "nothing",
            width=80,
            initial_indent=f"  {source:<13}",
            subsequent_indent=" " * 15,
            break_long_words=False,
            break_on_hyphens=False,
        )
    if proposal.replaces is not None:
        yield "This replaces the environment that is there."
        yield from addition_lines(proposal.replaces, REPLACED)


def _result_lines(made: Reproduction) -> Iterator[str]:
    assert made.diagnosis
    yield from doctor_lines(made.diagnosis)
    yield f"\nReproduced: {', '.join(made.reproduced) or 'nothing'}"
    if made.not_reproduced:
        yield f"Not reproduced: {', '.join(made.not_reproduced)}"
    if made.differences:
        yield "The copy differs from the report:"
        yield from (printable(f"  {line}") for line in made.differences)
