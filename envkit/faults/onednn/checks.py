from __future__ import annotations

from envkit.faults import cures
from envkit.faults.model import check, cure
from envkit.faults.outcome import Outcome, failed, passed, skipped, warned
from envkit.machine.model import numbers
from envkit.probe import steps
from envkit.probe.facts import Facts

_ON_BY_DEFAULT_FROM = (2, 9)
_CRASH = "SLEAP's top-down tracking will crash when no animal is in view"


@check(330, steps.SLEAP_ONEDNN, faults="onednn_fault")
def onednn(facts: Facts) -> Outcome | None:
    """Where SLEAP is installed, TensorFlow can run a batch with no animal in it on the CPU."""
    if not (setting := facts.get(steps.SLEAP_ONEDNN)) or not facts.build:
        return None
    variable, trial = setting.variable, facts.activated.get(steps.EMPTY_BATCH.name)
    evidence = [f"TF_ENABLE_ONEDNN_OPTS is {'not set' if variable is None else variable}"]
    if trial and trial.error is not None and facts.onednn:
        summary = f"{_CRASH}, because TensorFlow's oneDNN option is on"
        return failed("onednn_fault", summary, evidence=[*evidence, *trial.error.splitlines()[-3:]])
    if (variable or "").lower() in ("0", "false"):
        return passed(
            "TensorFlow's oneDNN option is off, as SLEAP needs for frames with no animal", evidence
        )
    if facts.onednn and facts.get(steps.EMPTY_BATCH):
        return passed(
            "TensorFlow's oneDNN option is on, and frames with no animal still work", evidence
        )
    # The nodes of a cluster share one environment, and their processors differ.
    if numbers(facts.build.version) >= _ON_BY_DEFAULT_FROM:
        summary = f"on newer processors, {_CRASH}, because TensorFlow turns oneDNN on there"
        return warned("onednn_fault", summary, evidence=evidence)
    if facts.onednn is False:
        return passed(
            "TensorFlow's oneDNN option is off, which is its default in this version", evidence
        )
    return skipped("TensorFlow did not run a batch")


@cure("onednn_fault")
def turn_it_off(facts: Facts) -> str:
    """A new environment would give way to the user's own variable too."""
    by_hand = cures.set_variable(facts, "TF_ENABLE_ONEDNN_OPTS", "0")
    if not cures.can_repair(facts):
        return f"in each shell, run {by_hand}"
    return f"run {cures.repair_command(facts)}; or, for this shell alone, {by_hand}"
