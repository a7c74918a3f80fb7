"""Name the cause of an error or a crash inside the probe."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from envkit.faults.outcome import Outcome, failed
from envkit.probe.facts import Fact, Facts


@lru_cache(maxsize=64)  # Each package's check asks about every error.
def fault_in(text: str) -> str | None:
    from envkit.logs.diagnose import causes_in  # Its catalogue is slow to load, and seldom needed.

    causes = (cause for cause in causes_in(text) if not cause.general)  # The check knows as much.
    return next((cause.fault for cause in causes if cause.severity == "error"), None)


def fault_of(fact: Fact) -> str | None:
    return "timeout" if fact.timed_out else None if fact.error is None else fault_in(_text(fact))


def is_shown(facts: Facts, fault: str) -> bool:
    """Whether the error of any step bears this fault's signature."""
    return any(fault_of(fact) == fault for _, fact in facts.every_step())


def diagnose(text: str, fault: str, summary: str, likely_cause: str = "") -> Outcome:
    """A failure with the fault that the text shows, or else the given one."""
    evidence = [line[:500] for line in text.splitlines() if line.strip()][-20:]
    outcome = failed(fault_in(text) or fault, summary, evidence=evidence)
    return replace(outcome, symptom=True, likely_cause=likely_cause)


def step_failure(fact: Fact, fault: str, doing: str) -> Outcome:
    text = _text(fact)
    if fact.ending:
        outcome = diagnose(text, fault, f"Python {fact.ending} while {doing}")
        return replace(outcome, fault=fault_of(fact) or fault)
    raised = re.findall(r"^[\w.]+(?:Error|Exception|Exit)\b.*", text, re.MULTILINE)
    return diagnose(text, fault, f"{doing} failed: {(raised or ['see the lines below'])[-1][:200]}")


def _text(fact: Fact) -> str:
    if not fact.ending:
        return fact.error or ""
    printed, _, stack = re.split(
        r"(Fatal Python error|Timeout \(\d|$)", fact.error or "", maxsplit=1
    )
    # Python's dump has the innermost call first.
    where = [
        f"at {file}, {line}" for file, line in re.findall(r'File "([^<].*?)", (line .*)', stack)[:1]
    ]
    return "\n".join([printed.rstrip(), *where, f"The process {fact.ending}."])
