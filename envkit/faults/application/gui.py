from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.probe.facts import Facts


def gui(facts: Facts) -> Outcome:
    """The application's main window opens and paints."""
    found = facts.get("gui")
    evidence = [f"Qt plugin {found['plugin']}", "{} x {} px".format(*found["size"])]
    if not found["shown"]:
        return failed("gui_failed", "the main window did not appear", "unlock the screen", evidence)
    if display := found["unreachable_display"]:
        summary = f"display {display} does not answer, so the window opened offscreen"
        return warned(
            "display_unreachable", summary, "reconnect, with `ssh -X` if remote", evidence
        )
    where = "offscreen" if found["plugin"] == "offscreen" else f"with Qt's {found['plugin']} plugin"
    return passed(f"the main window opened {where}", evidence)
