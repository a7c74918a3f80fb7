from __future__ import annotations

from typing import Any

from envkit.faults.cures import set_variable
from envkit.faults.driver import newest_cuda
from envkit.faults.outcome import Outcome, failed, passed, skipped, warned
from envkit.machine.advice import driver_advice
from envkit.machine.model import numbers
from envkit.probe.facts import Facts

# The default of older drivers. Newer ones start at 1 GiB, and 4 GiB is the most that any takes.
_DEFAULT_CACHE, _LARGEST_CACHE = 256 << 20, 1 << 32
_SLOW = "which can take minutes at first start"


def kernels(facts: Facts) -> Outcome:
    """The framework carries kernels for each GPU, or PTX that the driver can compile and keep."""
    found, real = facts.get("kernels"), bool(facts.machine.visible_gpus)
    targets, total, title = found["targets"], found["modules"], facts.framework.title
    if not total:
        return skipped(f"no kernels were found in {title}'s main libraries")
    evidence = [
        f"compute capability {target}: of {total:,} modules, {t['native']:,} are compiled "
        f"and {t['ptx']:,} are PTX, for about {t['cache_bytes'] >> 20} MiB of the driver's cache"
        for target, t in targets.items()
    ]
    if none := [target for target, t in targets.items() if t["native"] + t["ptx"] < total / 2]:
        summary = f"{title} has no kernels that run on compute capability {', '.join(none)}"
        return failed("gpu_arch_unsupported", summary, "use another GPU, or the CPU", evidence)
    all_ptx = [target for target, t in targets.items() if not t["native"]]
    if real and (problem := _driver(facts, targets, evidence) or _cache(facts, found, evidence)):
        return problem
    summary = "; ".join(_words(target, t) for target, t in targets.items())
    if real and all_ptx:
        fix = "let the first start finish: the driver keeps what it has compiled"
        return warned("ptx_fallback", summary, fix, evidence)
    return passed(summary, evidence)


def _words(target: str, support: dict[str, Any]) -> str:
    if not support["native"]:
        return f"for {target}, the driver compiles them all from PTX, {_SLOW}"
    rest = ", but for small ones that the driver compiles at first use" if support["ptx"] else ""
    return f"compiled for {target}{rest}"


def _driver(facts: Facts, targets: dict[str, Any], evidence: list[str]) -> Outcome | None:
    """Minor-version compatibility does not cover PTX. PTX 7.2 came with CUDA 11.2, and so on."""
    major, minor = max(tuple(t["ptx_version"]) for t in targets.values())
    supported = newest_cuda(facts)
    if major >= 7 and supported and numbers(supported) < (major + 4, minor):
        summary = (
            f"the driver, for CUDA {supported}, cannot compile the kernels' PTX {major}.{minor}"
        )
        advice = (
            f"{driver_advice(facts.machine)}, in a version for CUDA {major + 4}.{minor} or newer"
        )
        return failed("driver_too_old", summary, advice, evidence)
    return None


def _cache(facts: Facts, found: dict[str, Any], evidence: list[str]) -> Outcome | None:
    needed = sum(t["cache_bytes"] for t in found["targets"].values())
    setting = (found["cache"]["maxsize"] or "").strip()
    room = int(setting) if setting.isdecimal() else _DEFAULT_CACHE
    again = f"so it compiles {facts.framework.title}'s PTX again at every start"
    if needed and found["cache"]["disable"] == "1":
        summary = f"CUDA_CACHE_DISABLE switches the driver's cache off, {again}"
        return warned(
            "ptx_cache_too_small",
            summary,
            f"run {set_variable(facts, 'CUDA_CACHE_DISABLE', None)}",
            evidence,
        )
    if room < min(needed, _LARGEST_CACHE):
        holds = f"{'holds' if setting else 'may hold only'} {room >> 20} MiB"
        summary = f"the driver's cache {holds} of the {needed >> 20} MiB needed, {again}"
        fix = f"run {set_variable(facts, 'CUDA_CACHE_MAXSIZE', str(_LARGEST_CACHE))}"
        return warned("ptx_cache_too_small", summary, fix, evidence)
    return None
