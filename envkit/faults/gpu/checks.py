from __future__ import annotations

from dataclasses import replace

from envkit.faults import cures
from envkit.faults.driver.checks import as_loaded, cuda_in_use, driver, newer_driver, not_answering
from envkit.faults.framework.builds import affected, by_subject, pypi_row
from envkit.faults.framework.checks import no_kernels
from envkit.faults.model import Rule, check
from envkit.faults.outcome import Outcome, failed, noted, passed, skipped, warned
from envkit.faults.symptoms import diagnose
from envkit.machine.model import Machine
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Kernels, KernelSupport
from envkit.stack.driver import cuda_of_ptx, newest_cuda, shortfalls
from envkit.stack.tables import compiles_ptx, planned, why_unfit

# The default of older drivers. Newer ones start at 1 GiB, and 4 GiB is the most that any takes.
_DEFAULT_CACHE, _LARGEST_CACHE = 256 << 20, 1 << 32
_WHEN_FREE = "check again when the other work has ended; nvidia-smi lists it"


@check(180, steps.VARIABLES, faults="cuda_hidden gpu_out_of_memory", doing="reading the variables")
def availability(facts: Facts) -> Outcome | None:
    """The GPUs are not hidden by CUDA_VISIBLE_DEVICES, and have memory to spare."""
    machine = facts.machine
    if machine.all_hidden or (machine.gpus and not machine.visible_gpus):
        summary = f"CUDA_VISIBLE_DEVICES={machine.visible_devices} hides every GPU"
        lines = facts.hook_lines("CUDA_VISIBLE_DEVICES")
        fix = (
            f"take it out of {lines[-1][0]}"
            if lines
            else f"run {cures.set_variable(facts, 'CUDA_VISIBLE_DEVICES', None)}"
        )
        if not machine.gpus:
            return noted("cuda_hidden", f"{summary}, though none was found here", fix=fix)
        summary = f"{affected(facts)} will run without your GPU, because {summary}"
        return warned(
            "cuda_hidden", summary, f"unless that is meant, {fix}", map(str, machine.gpus)
        )
    known = [card for card in machine.visible_gpus if card.free_memory_mb is not None]
    evidence = [f"{card.name}: {card.free_memory_mb:,} MiB free" for card in known]
    if any(card.is_full for card in known):
        fix = "end the other processes that nvidia-smi lists, such as a notebook that was left open"
        summary = f"{affected(facts)} may run out of memory, because a GPU has almost none free"
        return warned("gpu_out_of_memory", summary, fix, evidence)
    return passed("visible, with memory to spare", evidence) if known else None


def why_no_gpu(facts: Facts) -> str:
    machine = facts.machine
    if machine.described:
        return "the GPU is in another machine"
    if machine.all_hidden or (machine.gpus and not machine.visible_gpus):
        return "CUDA_VISIBLE_DEVICES hides the GPUs"
    if machine.visible_gpus and not machine.free_gpus:
        return "every GPU is busy"
    if machine.gpus and _switch(facts):
        return f"the variable {_switch(facts)} tells {facts.title} not to use a GPU"
    if machine.gpus or machine.driver_fault:
        return "no usable GPU"
    return machine.why_no_cards or "no NVIDIA GPU here"


def still_compiling(facts: Facts, rule: Rule) -> Outcome | None:
    """For a step that ran out of time. That is no fault while the driver compiles PTX."""
    found = facts.get(steps.KERNELS)
    counted = found and not all(t.native for t in found.targets.values())
    if not facts.get(steps.DEVICES) or not (
        counted or compiles_ptx(facts.target.plan_from_tables, facts.machine)
    ):
        return None
    summary = f"the driver was probably still compiling {facts.title}'s kernels when time ran out"
    fix = "check again: the driver keeps what it has compiled. ENVKIT_STEP_TIMEOUT sets the seconds"
    if rule.on_gpu and facts.require_gpu:
        return failed("gpu_required", f"--require-gpu was given: {summary}", fix)
    gap = f"what the check {rule.id} looks at ({summary}). To go on, {fix}."
    return replace(skipped(summary), not_proved=gap)


def without_gpu(facts: Facts, reason: str) -> Outcome:
    if not facts.require_gpu:
        return skipped(reason)
    fix = "run it where a GPU is visible, on an environment from a GPU recipe"
    fix = _WHEN_FREE if _busy(facts.machine) else fix
    return failed("gpu_required", f"--require-gpu was given: {reason}", fix)


@check(
    320,
    steps.DEVICES,
    faults="gpu_unusable gpu_arch_unsupported gpu_required gpu_busy mig_unconfigured "
    "driver_too_old driver_missing driver_library_mismatch driver_broken cuda_hidden",
    doing="looking for GPUs",
    on_gpu=True,
)
def gpu(facts: Facts) -> Outcome:
    """The framework can use each card that is here, and neither hidden nor busy."""
    machine, seen = facts.machine, facts.get(steps.DEVICES)
    if not machine.described and not machine.all_hidden:
        if machine.driver_fault and not seen:
            return not_answering(facts)
        if machine.visible_gpus and (unfit := _unfit(facts)):
            return unfit
        # Counts may differ: a process gets one MIG slice, and TensorFlow drops a much smaller card.
        if machine.free_gpus and not seen:
            return _switched_off(facts) if _switch(facts) else _unseen(facts)
    busy = _busy(machine)
    if not seen and busy and not facts.require_gpu:
        return warned("gpu_busy", f"the GPU is not proved, because {busy}", _WHEN_FREE)
    if not seen:
        return without_gpu(facts, why_no_gpu(facts))
    names = [f"{device.name} (compute capability {device.capability})" for device in seen]
    evidence = [f"driver {machine.driver}"] if machine.driver else []
    evidence += [f"MIG splits {c.name} into {len(c.mig)}" for c in machine.visible_gpus if c.mig]
    if busy:
        summary = f"only {', '.join(names)} could be checked, because {busy}"
        return warned("gpu_busy", summary, _WHEN_FREE, evidence)
    return passed(", ".join(names), evidence)


def _busy(machine: Machine) -> str:
    cards = [(index, card) for index, card in enumerate(machine.gpus) if card.busy]
    return " and ".join(f"GPU {index} ({card.name}) is busy: {card.busy}" for index, card in cards)


def _unfit(facts: Facts) -> Outcome | None:
    """The environment may have been made on another machine, such as a login node."""
    if (plan := facts.target.plan_from_tables) and (rows := planned(plan)):
        for card in facts.machine.visible_gpus:
            if needed := why_unfit(*rows, card.compute_capability):
                return no_kernels(facts, [f"this environment needs {needed}", str(card)])
    judged = facts.applies(steps.KERNELS) or facts.target.plan or not facts.get(steps.DEVICES)
    outcome = driver(facts) if judged else None
    return outcome if outcome and outcome.fault == "driver_too_old" else None


def _unseen(facts: Facts) -> Outcome:
    cards = facts.machine.free_gpus
    without = f"{affected(facts)} will run without your GPU, because"
    if all(card.mig == () for card in cards):
        summary = f"{without} the GPU is in MIG mode, and has no slice that this user can use"
        fix = "have an administrator make a slice (`nvidia-smi mig -cgi ... -C`), or turn MIG off"
        return failed("mig_unconfigured", summary, fix, map(str, cards))
    summary = f"{without} {by_subject(facts, 'it', facts.title)} does not see the card"
    libraries = facts.get(steps.LIBRARIES)
    if libraries and (refusal := libraries.driver_refusal):
        summary = f"{without} NVIDIA's driver refuses to start ({refusal})"
        found = diagnose(refusal, "gpu_unusable", summary)
        return replace(found, evidence=(f"the driver is {libraries.driver.path}", *map(str, cards)))
    fix = "fix the failures above, if any; then check that nvidia-smi works for this user"
    return failed("gpu_unusable", summary, fix, map(str, cards))


def _switch(facts: Facts) -> str:
    imported = facts.get(steps.start_of(facts.framework)) if facts.framework else None
    return imported.kept_off_gpu_by if imported else ""


def _switched_off(facts: Facts) -> Outcome:
    """As with CUDA_VISIBLE_DEVICES, the user may have meant it."""
    if facts.require_gpu:
        return without_gpu(facts, why_no_gpu(facts))
    summary = f"{affected(facts)} will run without your GPU, because {why_no_gpu(facts)}"
    fix = f"unless that is meant, run {cures.set_variable(facts, _switch(facts), None)}"
    return warned("cuda_hidden", summary, fix, map(str, facts.machine.free_gpus))


@check(
    300,
    steps.KERNELS,
    faults="gpu_arch_unsupported driver_too_old ptx_fallback ptx_cache_too_small",
    doing="counting the GPU kernels",
)
def kernels(facts: Facts) -> Outcome:
    """The framework carries kernels for each GPU, or PTX that the driver can compile and keep."""
    found, real = facts[steps.KERNELS], bool(facts.machine.visible_gpus)
    targets, total, title = found.targets, found.modules, facts.title
    if not total:
        return skipped(f"no kernels were found in {title}'s main libraries")
    evidence = [
        f"compute capability {target}: of {total:,} modules, {t.native:,} are compiled "
        f"and {t.ptx:,} are PTX, for about {t.cache_bytes >> 20} MiB of the driver's cache"
        for target, t in targets.items()
    ]
    if none := [target for target, t in targets.items() if t.native + t.ptx < total / 2]:
        found_none = f"{title} has no kernels that run on compute capability {', '.join(none)}"
        return no_kernels(facts, [found_none, *evidence])
    if broken := _known_to_fail(facts, targets):
        known = f"this {title} is known to fail on compute capability {', '.join(broken)}"
        return no_kernels(facts, [known, *evidence])
    all_ptx = [target for target, t in targets.items() if not t.native]
    if real and (problem := _driver(facts, targets, evidence) or _cache(facts, found, evidence)):
        return problem
    summary = "; ".join(_words(target, t) for target, t in targets.items())
    if real and all_ptx:
        fix = "let the first start finish: the driver keeps what it has compiled"
        whose = by_subject(facts, "its", f"{title}'s")
        slow = (
            f"{affected(facts)} can take minutes to start the first time, because the driver has "
            f"to compile {whose} kernels for this GPU"
        )
        return warned("ptx_fallback", slow, fix, [summary, *evidence])
    return passed(summary, evidence)


def _words(target: str, support: KernelSupport) -> str:
    if not support.native:
        slow = "the first start can take minutes while the driver compiles the GPU code"
        return f"on compute capability {target}, {slow}"
    rest = ", apart from small pieces that the driver compiles at first use" if support.ptx else ""
    return f"ready for compute capability {target}{rest}"


def _known_to_fail(facts: Facts, targets: dict[str, KernelSupport]) -> list[str]:
    """Without a plan, a build with kernels that the table does not expect is someone else's."""
    if (plan := facts.target.plan_from_tables) and (rows := planned(plan)):
        return [*filter(rows[0].is_known_to_fail, targets)]
    release = pypi_row(facts)
    compiled_there = [target for target, t in targets.items() if not t.native]
    return [*filter(release.is_known_to_fail, compiled_there)] if release else []


def _driver(facts: Facts, targets: dict[str, KernelSupport], evidence: list[str]) -> Outcome | None:
    machine, version = as_loaded(facts), max(t.ptx_version for t in targets.values())
    for lack in shortfalls(machine, cuda_in_use(facts) or "0.0", cuda_of_ptx(version)):
        if lack.cause == "ptx":
            summary = (
                f"{affected(facts)} will fail on your GPU, because the driver, for CUDA "
                f"{newest_cuda(machine)}, cannot compile the kernels' PTX {version[0]}.{version[1]}"
            )
            return failed("driver_too_old", summary, newer_driver(facts, lack.needed), evidence)
    return None


def _cache(facts: Facts, found: Kernels, evidence: list[str]) -> Outcome | None:
    needed = sum(t.cache_bytes for t in found.targets.values())
    size = (found.cache.maxsize or "").strip()
    room = int(size) if size.isdecimal() else _DEFAULT_CACHE
    slow = f"{affected(facts)} will be slow at every start, because"
    if needed and found.cache.disable == "1":
        summary = f"{slow} CUDA_CACHE_DISABLE keeps the driver from storing the kernels it compiles"
        return warned(
            "ptx_cache_too_small",
            summary,
            f"run {cures.set_variable(facts, 'CUDA_CACHE_DISABLE', None)}",
            evidence,
        )
    if room < min(needed, _LARGEST_CACHE):
        holds = f"{'holds' if size else 'may hold only'} {room >> 20} MiB"
        summary = f"{slow} the driver's cache of kernels {holds} of the {needed >> 20} MiB needed"
        fix = f"run {cures.set_variable(facts, 'CUDA_CACHE_MAXSIZE', str(_LARGEST_CACHE))}"
        return warned("ptx_cache_too_small", summary, fix, evidence)
    return None
