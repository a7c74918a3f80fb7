"""Operations must run on the device that they are given to, and match NumPy."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from envkit.faults.cures import set_variable
from envkit.faults.gpu import why_no_gpu, without_gpu
from envkit.faults.outcome import Outcome, passed, skipped
from envkit.faults.symptoms import diagnose
from envkit.probe.facts import Facts

_NO_XLA = (
    "XLA compilation disabled|XLA.* not (linked|available|enabled)|not find compiler for platform"
)


def jit_cpu(facts: Facts) -> Outcome:
    """Run-time compilation gives NumPy's answers on the CPU, where it needs no libdevice."""
    trials = facts.get("jit_cpu")
    if not facts.target.plan and re.search(_NO_XLA, trials[-1]["problem"] or ""):
        return skipped("this TensorFlow was built without XLA for the CPU")
    return _judge(trials, "jit_failed")


def math_cpu(facts: Facts) -> Outcome:
    """A convolution and a matrix product are right on the CPU. It says whether oneDNN is on."""
    outcome = _judge(facts.get("math_cpu"), "wrong_results")
    if facts.onednn is None:
        return outcome
    if outcome.fault and facts.onednn and facts.get("tensorflow"):
        outcome = replace(
            outcome, fix=f"run {set_variable(facts, 'TF_ENABLE_ONEDNN_OPTS', '0')}, and check again"
        )
    state = "on" if facts.onednn else "off"
    return replace(outcome, summary=f"{outcome.summary}; oneDNN (MKL) is {state}")


def jit_gpu(facts: Facts) -> Outcome:
    """Run-time compilation, by XLA or by PyTorch's NVRTC, gives NumPy's answers on each GPU."""
    return _on_gpus(facts, "jit_gpu", "jit_failed")


def cublas_gpu(facts: Facts) -> Outcome:
    """cuBLAS multiplies matrices on each GPU as the CPU does."""
    return _on_gpus(facts, "cublas_gpu", "cublas_failed")


def cudnn_gpu(facts: Facts) -> Outcome:
    """cuDNN convolves on each GPU as the CPU does."""
    return _on_gpus(facts, "cudnn_gpu", "cudnn_failed")


def channels_first(facts: Facts) -> Outcome:
    """Inference on NCHW data is right, wherever the framework offers it."""
    trials = facts.get("channels_first")
    [first, *_] = trials
    unoffered = first["device"].startswith("CPU") and "NHWC" in (first["problem"] or "")
    if unoffered and not facts.onednn:
        return skipped("it needs a GPU or oneDNN; here, models must be channels-last")
    return _judge(trials, "channels_first_failed")


def _on_gpus(facts: Facts, step: str, fault: str) -> Outcome:
    trials = facts.get(step)
    return _judge(trials, fault) if trials else without_gpu(facts, why_no_gpu(facts))


def _judge(trials: list[dict[str, Any]], fault: str) -> Outcome:
    lines = [f"{t['operation']} on {t['device']}: {t['problem'] or 'matches'}" for t in trials]
    for trial, line in zip(trials, lines, strict=True):
        if trial["problem"]:
            kind = "cpu_fallback" if trial["problem"].startswith("it ran on") else fault
            return diagnose("\n".join(lines), kind, " ".join(line.split())[:240])
    devices = ", ".join(dict.fromkeys(trial["device"] for trial in trials))
    operations = ", ".join(dict.fromkeys(trial["operation"] for trial in trials))
    return passed(f"{operations}: right on {devices}", lines)
