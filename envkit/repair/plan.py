"""From findings to repairs, and from the checks after a repair to its verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from envkit.activation.hooks import WITHOUT_ONEDNN
from envkit.faults.outcome import Check, Finding
from envkit.probe.facts import Facts
from envkit.progress import Progress
from envkit.repair import cuda
from envkit.repair.hooks import stage_hooks
from envkit.repair.packages import package
from envkit.repair.stage import Stage

Verdict = Literal["kept", "unproved", "rolled back", "not applied"]
_BADNESS = {"passed": 0, "warned": 1, "failed": 2}


@dataclass(frozen=True)
class Repair:
    description: str
    cures: tuple[Finding, ...]
    stage: Callable[[Stage, Progress], None]
    gives_up: tuple[str, ...] = ()
    """The checks that are expected to be skipped afterwards."""


def plan_repairs(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    """Packages first, since TensorFlow must import before the rest can be proved. Libraries last,
    since they move the work to the GPU, where it would fail without libdevice."""

    def of(*checks: str) -> tuple[Finding, ...]:
        return tuple(f for f in findings if f.check in checks and f.severity != "info")

    def repair(cures: tuple[Finding, ...], work: cuda.Work | None) -> list[Repair]:
        return [Repair(work[0], cures, work[1])] if work else []

    for name in ("numpy", "protobuf", "keras", "h5py", "opencv"):
        if cures := of(name):
            yield from repair(cures, package(facts, name))
    ptxas = of("ptxas") + tuple(f for f in of("driver") if f.fault == "ptxas_too_new")
    if (cures := of("libdevice") + ptxas) and facts.get("xla"):
        yield from repair(cures, cuda.toolchain(facts, ptxas=bool(ptxas)))
    elif cures := of("activation", "unactivated"):
        yield Repair("write the activation hooks again", cures, lambda s, _: stage_hooks(s, facts))
    if cures := of("onednn"):
        yield Repair(
            "turn oneDNN off in this environment, whether it is activated or not",
            cures,
            lambda stage, _: stage_hooks(stage, facts, always=WITHOUT_ONEDNN),
            gives_up=("channels_first",),  # On a CPU it needs oneDNN, and SLEAP does not use it.
        )
    known = ("cuda_library_missing", "cudnn_version_mismatch", "cuda_version_mismatch")
    if cures := tuple(f for f in of("cuda_libraries", "cuda_files") if f.fault in known):
        yield from repair(cures, cuda.libraries(facts, cures[0].fault))


def judge(
    repair: Repair, before: Sequence[Check], after: Sequence[Check], findings: Sequence[Finding]
) -> tuple[Verdict, str]:
    """A repair stays if its own checks pass, or cannot run here, and no other has got worse."""
    then, now = ({check.id: check for check in checks} for checks in (before, after))
    for name, earlier in then.items():
        later = now.get(name, earlier)
        lost = earlier.status in ("passed", "warned") and later.status == "skipped"
        lost = lost and name not in repair.gives_up
        # A check that could not run before has only come to light.
        if lost or _BADNESS.get(later.status, 0) > _BADNESS.get(earlier.status, 2):
            return "rolled back", f"the {name} check got worse: {later.summary}"
    own = {finding.check for finding in repair.cures}
    own |= {"cuda_libraries"} if "cuda_files" in own else set()  # Only loading them is proof.
    for finding in findings:
        if finding.check in own and finding.severity != "info":
            return "rolled back", f"the {finding.check} check does not pass: {finding.summary}"
    if unrun := [
        now[name] for name in sorted(own) if name in now and now[name].status == "skipped"
    ]:
        return "unproved", f"the {unrun[0].id} check cannot run here: {unrun[0].summary}"
    return "kept", f"{' and '.join(sorted(own & now.keys()))}: passed"
