from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, passed, skipped, warned
from envkit.machine.model import numbers
from envkit.probe.facts import Facts

_ON_BY_DEFAULT_FROM = (2, 9)


def onednn(facts: Facts) -> Outcome | None:
    """Where SLEAP is installed, TensorFlow can run a batch with no animal in it on the CPU."""
    if not (setting := facts.get("sleap_onednn")) or not facts.build:
        return None
    variable, trial = setting["variable"], facts.activated.get("empty_batch")
    evidence = [f"TF_ENABLE_ONEDNN_OPTS is {'not set' if variable is None else variable}"]
    if trial and trial.error is not None and facts.onednn:
        summary = "oneDNN is on, so SLEAP's top-down tracking crashes when no animal is in view"
        return failed("onednn_fault", summary, evidence=[*evidence, *trial.error.splitlines()[-3:]])
    if (variable or "").lower() in ("0", "false"):
        return passed("off, as SLEAP needs it for frames with no animal", evidence)
    if facts.onednn and facts.get("empty_batch"):
        return passed("on, and a batch with no animal in it runs", evidence)
    # The nodes of a cluster share one environment, and their processors differ.
    if numbers(facts.build["version"]) >= _ON_BY_DEFAULT_FROM:
        summary = (
            "newer processors turn oneDNN on, and SLEAP's top-down tracking then crashes "
            "when no animal is in view"
        )
        return warned("onednn_fault", summary, evidence=evidence)
    if facts.onednn is False:
        return passed("off, which is the default of this TensorFlow", evidence)
    return skipped("TensorFlow did not run a batch")
