from __future__ import annotations

from envkit.faults.application.inference import TOLERANCE
from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.probe.facts import Facts

WELL_BELOW = 0.6
"""As a share of the baseline."""


def throughput(facts: Facts) -> Outcome:
    """The timed batches are right, ran on the GPU where there is one, and are fast enough."""
    found = facts.get("throughput")
    if found["miss"] > TOLERANCE:
        return failed("wrong_results", f"a timed batch missed a peak by {found['miss']:.1f} px")
    if facts.get("devices") and not found["device"].startswith("GPU"):
        return failed("cpu_fallback", f"the model ran on {found['device']}, not on the GPU")
    batch, height, width, _ = found["shape"]
    speed = f"{found['frames_per_second']:,.0f} frames a second on {found['device']}"
    floor = facts.speed.floors.get(found["device"][:3].lower(), 0)
    if found["frames_per_second"] < floor:
        fix = "try again on an idle machine; `envkit bench` shows which stage is slow"
        return failed("throughput_below_floor", f"{speed}; the recipe needs {floor:,g}", fix)
    baseline = facts.speed.baselines.get(hardware(facts))
    evidence = [
        f"the fastest batches: {found['at_best']:,.0f} frames a second, on {hardware(facts)}"
    ]
    evidence += [f"the baseline: {baseline:,.0f}"] if baseline else []
    if baseline and found["at_best"] < WELL_BELOW * baseline:
        summary = f"{speed}: {found['at_best'] / baseline:.0%} of this environment's baseline"
        fix = "look for other work on the machine, and for new packages or thread settings; "
        fix += "if the change is expected, run `envkit verify --new-baseline`"
        return warned("throughput_regressed", summary, fix, evidence)
    return passed(f"{speed} ({width}x{height}, batches of {batch})", evidence)


def hardware(facts: Facts) -> str:
    """What the workload was timed on. Only like hardware is compared."""
    devices, cores = facts.get("devices"), facts.get("throughput")["cores"]
    name = devices[0]["name"] if devices else facts.machine.cpu or "a CPU"
    # The repair that turns oneDNN off for SLEAP slows the CPU, and that is no regression.
    slowed = not devices and facts.get("sleap_onednn") and facts.onednn is False
    return f"{name} with {cores} cores{', without oneDNN' if slowed else ''}"
