from __future__ import annotations

import re

from envkit.faults import cures
from envkit.faults.outcome import Outcome, failed, passed, skipped
from envkit.faults.symptoms import step_failure
from envkit.probe.facts import Facts


def qt(facts: Facts) -> Outcome | None:
    """Qt starts after the other packages have been imported."""
    fact = facts.activated.get("qt")
    if fact is None:
        return None
    if fact.skipped:
        return skipped(fact.skipped)
    if fact.error is None:
        return passed(f"started with the {fact.value} plugin")
    if missing := re.search(r".*?(lib[\w+-]+\.so[\d.]*): cannot open shared object.*", fact.error):
        fix = f"install the system's package for {missing[1]}, which takes admin rights; or use "
        fix += f"conda-forge's Qt, which brings its own: {cures.conda(facts, 'pyqt')}"
        return failed("qt_library_missing", f"Qt needs {missing[1]}", fix, [missing[0][:500]])
    return step_failure(fact, "qt_failed", "starting Qt")
