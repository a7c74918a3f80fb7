from __future__ import annotations

from envkit.faults import cures
from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.faults.ranges import copies
from envkit.faults.versions import in_range
from envkit.probe.facts import Facts
from envkit.probe.survey import QT_BINDINGS


def opencv(facts: Facts) -> Outcome | None:
    """There is one OpenCV in cv2/, in range, and with no Qt of its own beside a Qt binding."""
    found, packages = (
        [c for c in copies(facts, "opencv") if c["source"] == "environment"],
        facts.get("packages"),
    )
    by_pip = [copy for copy in found if "conda" not in copy]
    names = [f"{copy['name']} {copy['version']} (pip)" for copy in by_pip]
    # conda's package may have no record of Python's kind, or two.
    names += [
        f"py-opencv {p['version']} (conda)" for p in packages["conda"] if p["name"] == "py-opencv"
    ]
    installed = {p["name"] for p in packages["python"]}
    bindings = [name for name in QT_BINDINGS if name.lower() in installed and name[-1] != "6"]
    with_qt = [copy["name"] for copy in by_pip if "headless" not in copy["name"]]
    clash = with_qt and bindings and not facts.target.windows
    if len(names) > 1 and not (clash and facts.failed("qt")):
        outcome = failed if facts.failed("import cv2") else warned
        return outcome(
            "opencv_duplicate", f"{len(names)} OpenCVs share the folder cv2", evidence=names
        )
    if clash:
        summary = f"{with_qt[0]} points Qt at plugins of its own, which {bindings[0]} cannot load"
        outcome = failed if facts.failed("qt") else warned
        return outcome("qt_plugin_conflict", summary, f"run {cures.repair_command(facts)}", names)
    return in_range(facts, "opencv", "opencv_mismatch") or (passed(names[0]) if names else None)
