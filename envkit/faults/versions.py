"""The packages that an upgrade most often takes out of TensorFlow's reach."""

from __future__ import annotations

from typing import Any

from envkit.faults import cures
from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.faults.ranges import copies, joined, limits_on
from envkit.faults.symptoms import fault_of, step_failure
from envkit.probe.facts import Facts
from envkit.probe.survey import MODULES


def numpy(facts: Facts) -> Outcome | None:
    """NumPy is one that TensorFlow and the other compiled packages were built for."""
    return in_range(facts, "numpy", "numpy_abi_mismatch")


def protobuf(facts: Facts) -> Outcome | None:
    """protobuf can load TensorFlow's generated code."""
    return in_range(facts, "protobuf", "protobuf_mismatch")


def keras(facts: Facts) -> Outcome | None:
    """Keras is the release that goes with TensorFlow's."""
    return in_range(facts, "keras", "keras_mismatch")


def h5py(facts: Facts) -> Outcome | None:
    """h5py is in range, and loads the HDF5 that it was built against."""
    for message in facts.get("import h5py") or ():
        if "HDF5" in message:
            return warned(
                "h5py_mismatch", "h5py loads another HDF5 than its own", evidence=[message]
            )
    return in_range(facts, "h5py", "h5py_mismatch")


def in_range(facts: Facts, name: str, fault: str) -> Outcome | None:
    if not (found := copies(facts, name)):
        return None
    version, limits = found[0]["version"], limits_on(facts, name)
    broken = [limit for limit in limits if not limit.allows(version)]
    evidence = [f"{limit.by} needs {name}{limit.versions}" for limit in broken or limits]
    errors = {step: fault_of(fact) for step, fact in facts.activated.items() if fact.error}
    shown = next((step for step, cause in errors.items() if cause == fault), None)
    if not broken and shown:
        outcome = step_failure(facts.activated[shown], fault, f"loading {shown.split()[-1]}")
        return failed(
            fault, f"{name} {version} does not fit: {outcome.summary}", evidence=outcome.evidence
        )
    if not broken:
        return passed(version, evidence)
    summary = f"{name} is {version}, and {broken[0].by} needs {broken[0].versions}"
    victims = {
        "tensorflow",
        f"import {MODULES[name]}",
        *(f"import {b.by.split()[0]}" for b in broken),
    }
    unexplained = any(errors[step] is None for step in victims & errors.keys())
    certain = any(limit.fatal for limit in broken) and not facts.get("inference")
    return (failed if shown or unexplained or certain else warned)(
        fault, summary, _cure(facts, found[0], joined(limits)), evidence
    )


def _cure(facts: Facts, copy: dict[str, Any], versions: str) -> str:
    if copy["source"] not in ("environment", "base"):
        return f"keep {copy['folder']} off Python's path, or correct {copy['name']} there"
    if "conda" in copy:
        by_hand = cures.command(facts, "conda", "install", copy["conda"] + versions)
    else:
        by_hand = cures.pip(facts, "install", copy["name"] + versions)
    return f"run {cures.repair_command(facts)}; or activate it and run {by_hand}"
