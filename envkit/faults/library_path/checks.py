from __future__ import annotations

from collections.abc import Callable, Sequence

from envkit.faults import cures
from envkit.faults.model import check
from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.faults.symptoms import is_shown
from envkit.probe import steps
from envkit.probe.facts import Facts


@check(
    90,
    steps.LOADER,
    faults="driver_library_mismatch libstdcxx_too_old library_path_pollution",
    doing="reading the library path",
)
def library_path(facts: Facts) -> Outcome | None:
    """LD_LIBRARY_PATH holds no whole conda lib folder, no stub driver and no older libstdc++."""
    if facts.target.windows:
        return None
    found = facts[steps.LOADER]
    cxx = found.libstdcxx
    evidence = [f"{p}: {line}" for p, line in facts.hook_lines("LD_LIBRARY_PATH")]
    if found.stubs:
        summary = (
            f"{facts.subject} will not find your GPU, because a dummy library hides NVIDIA's driver"
        )
        evidence.insert(0, f"{found.stubs[0]} is on LD_LIBRARY_PATH, and holds a stub of libcuda")
        return failed("driver_library_mismatch", summary, _without(facts, found.stubs), evidence)
    if cxx.first and cxx.has and cxx.own and cxx.has < cxx.own:
        outcome, will = _by_errors(facts, "libstdcxx_too_old")
        summary = f"{facts.subject} {will} fail to start, because an old C++ library loads first"
        evidence[:0] = [
            f"LD_LIBRARY_PATH leads to {cxx.first}",
            f"it ends at GLIBCXX_3.4.{cxx.has}, and the environment's own at 3.4.{cxx.own}",
        ]
        fix = _without(facts, [cxx.first.rpartition("/")[0]])
        return outcome("libstdcxx_too_old", summary, fix, evidence)
    if found.conda_lib:
        harm = "will misbehave" if found.disturbed else "may break"
        summary = (
            f"the system's own programs {harm} in this environment, "
            "because conda's libraries hide the system's"
        )
        evidence[:0] = [f"{found.conda_lib[0]} is on LD_LIBRARY_PATH", *found.disturbed]
        fix = _without(facts, found.conda_lib)
        if facts.get(steps.XLA) and cures.can_repair(facts):
            fix += f"; if {facts.title} then lacks CUDA, run {cures.repair_command(facts)}"
        return warned("library_path_pollution", summary, fix, evidence)
    return passed("LD_LIBRARY_PATH hides none of the system's libraries")


@check(100, steps.LOADER, faults="openmp_duplicate")
def openmp(facts: Facts) -> Outcome | None:
    """There is at most one copy of Intel's OpenMP runtime."""
    copies = facts[steps.LOADER].openmp
    if len(copies) > 1:
        outcome, will = _by_errors(facts, "openmp_duplicate")
        summary = (
            f"{facts.subject} {will} abort, because there are several copies of Intel's OpenMP"
        )
        return outcome("openmp_duplicate", summary, evidence=copies)
    return passed("there is only one copy of Intel's OpenMP library", copies) if copies else None


def _by_errors(facts: Facts, fault: str) -> tuple[Callable[..., Outcome], str]:
    """It is an error, and certain, only once a step has failed of it."""
    return (failed, "will") if is_shown(facts, fault) else (warned, "may")


def _without(facts: Facts, folders: Sequence[str]) -> str:
    before = (facts.get(steps.BEFORE) or {}).get("LD_LIBRARY_PATH", "").split(":")
    lines = facts.hook_lines("LD_LIBRARY_PATH")
    # An active environment's hooks have already run in the user's shell.
    if lines and (facts.target.active or folders[0] not in before):
        hook = next((path for path, line in lines if folders[0] in line), lines[-1][0])
        return f"take {folders[0]} out of the activation script {hook}, and activate again"
    kept = ":".join(folder for folder in before if folder and folder not in folders)
    now = cures.set_variable(facts, "LD_LIBRARY_PATH", kept or None)
    return f"run {now}, and correct the line in your shell's start-up file"
