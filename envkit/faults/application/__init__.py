"""The checks that a recipe brings for its own application."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envkit.faults.application.commands import commands, imports, start
from envkit.faults.application.gui import gui
from envkit.faults.application.inference import inference
from envkit.faults.application.throughput import throughput
from envkit.faults.application.video import video
from envkit.faults.outcome import Outcome, skipped
from envkit.faults.symptoms import step_failure
from envkit.probe.facts import Facts

_CHECKS = (
    (imports, "importing the application"),
    (commands, "running the commands"),
    (start, "looking for the start command"),
    (inference, "running the model"),
    (throughput, "timing the model"),
    (video, "decoding a video"),
    (gui, "opening the main window"),
)


def application_checks(facts: Facts) -> Iterator[tuple[str, Outcome]]:
    """Each check's name and outcome, in the order of the report."""
    for check, doing in _CHECKS:
        name = check.__name__
        if not (fact := facts.activated.get(name)):
            continue
        outcome: Outcome | None
        if fact.skipped:
            outcome = skipped(fact.skipped)
        elif fact.error is None:
            outcome = check(facts)
        else:
            outcome = step_failure(fact, f"{name}_failed", doing)
        if outcome:
            yield name, replace(outcome, seconds=fact.seconds)
