from __future__ import annotations

from envkit.faults.driver import driver
from envkit.faults.outcome import RECREATE, Outcome, failed, passed, skipped
from envkit.machine.advice import driver_advice
from envkit.probe.facts import Facts
from envkit.stack.frameworks import planned
from envkit.stack.tables import covers


def why_no_gpu(facts: Facts) -> str:
    machine = facts.machine
    if machine.described:
        return "the GPU is in another machine"
    if machine.all_hidden or (machine.gpus and not machine.visible_gpus):
        return "CUDA_VISIBLE_DEVICES hides the GPUs"
    return "no usable GPU" if machine.gpus or machine.driver_fault else "no NVIDIA GPU here"


def without_gpu(facts: Facts, reason: str) -> Outcome:
    if not facts.require_gpu:
        return skipped(reason)
    fix = "run it where a GPU is visible, on an environment from a GPU recipe"
    return failed("gpu_required", f"--require-gpu was given: {reason}", fix)


def gpu(facts: Facts) -> Outcome:
    """The framework can use each card that is here and not hidden."""
    machine, seen = facts.machine, facts.get("devices")
    if not machine.described and not machine.all_hidden:
        if machine.driver_fault and not seen:
            return failed(machine.driver_fault, machine.driver_problem, driver_advice(machine))
        if machine.visible_gpus and (unfit := _unfit(facts)):
            return unfit
        # Counts may differ: a process gets one MIG slice, and TensorFlow drops a much smaller card.
        if machine.visible_gpus and not seen:
            return _unseen(facts)
    if not seen:
        return without_gpu(facts, why_no_gpu(facts))
    names = [f"{device['name']} (compute capability {device['capability']})" for device in seen]
    evidence = [f"driver {machine.driver}"] if machine.driver else []
    evidence += [f"MIG splits {c.name} into {len(c.mig)}" for c in machine.visible_gpus if c.mig]
    return passed(", ".join(names), evidence)


def _unfit(facts: Facts) -> Outcome | None:
    """The environment may have been made on another machine, such as a login node."""
    if (plan := facts.target.plan) and (rows := planned(plan)):
        toolkit = rows[1]
        oldest, newest = toolkit.capabilities
        for card in facts.machine.visible_gpus:
            if not covers(toolkit.capabilities, card.compute_capability):
                summary = f"{card}: this environment covers {oldest} to {newest}"
                return failed("gpu_arch_unsupported", summary, f"{RECREATE} on this machine")
    outcome = driver(facts) if facts.get("xla") or facts.target.plan else None
    return outcome if outcome and outcome.fault == "driver_too_old" else None


def _unseen(facts: Facts) -> Outcome:
    cards = facts.machine.visible_gpus
    if all(card.mig == () for card in cards):
        summary = "the GPU is in MIG mode, and has no slice that this user can use"
        fix = "have an administrator make a slice (`nvidia-smi mig -cgi ... -C`), or turn MIG off"
        return failed("mig_unconfigured", summary, fix, map(str, cards))
    summary = f"this machine has a GPU, and {facts.framework.title} does not see it"
    fix = "cure the failures above, if any; then check that nvidia-smi works for this user"
    return failed("gpu_unusable", summary, fix, map(str, cards))
