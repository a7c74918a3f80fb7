from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from envkit.faults import cures
from envkit.faults.gpu.checks import why_no_gpu, without_gpu
from envkit.faults.model import check
from envkit.faults.outcome import Outcome, passed, skipped
from envkit.faults.symptoms import diagnose
from envkit.frameworks.model import frameworks
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Trial
from envkit.probe.steps import Step

_NO_XLA = (
    "XLA compilation disabled|XLA.* not (linked|available|enabled)|not find compiler for platform"
)


@check(340, steps.JIT_CPU, faults="jit_failed", doing="compiling for the CPU")
def jit_cpu(facts: Facts) -> Outcome:
    """Run-time compilation gives NumPy's answers on the CPU, where it needs no libdevice."""
    trials = facts[steps.JIT_CPU]
    if not facts.target.plan and re.search(_NO_XLA, trials[-1].problem or ""):
        return skipped(f"this {facts.title} was built without XLA for the CPU")
    return _judge(trials, "jit_failed")


@check(350, steps.MATH_CPU, faults="wrong_results", doing="computing on the CPU")
def math_cpu(facts: Facts) -> Outcome:
    """A convolution and a matrix product are right on the CPU. It says whether oneDNN is on."""
    outcome = _judge(facts[steps.MATH_CPU], "wrong_results")
    if facts.onednn is None:
        return outcome
    if outcome.fault and facts.onednn and facts.applies(steps.start_of(frameworks()["tensorflow"])):
        outcome = replace(
            outcome,
            fix=f"run {cures.set_variable(facts, 'TF_ENABLE_ONEDNN_OPTS', '0')}, and check again",
        )
    state = "on" if facts.onednn else "off"
    return replace(outcome, summary=f"{outcome.summary}; oneDNN (MKL) is {state}")


@check(
    360,
    steps.JIT_GPU,
    faults="jit_failed cpu_fallback gpu_required",
    doing="compiling for the GPU",
    on_gpu=True,
)
def jit_gpu(facts: Facts) -> Outcome:
    """Run-time compilation, by XLA or by NVRTC, gives NumPy's answers on each GPU."""
    return _on_gpus(facts, steps.JIT_GPU, "jit_failed")


@check(
    370,
    steps.CUBLAS_GPU,
    faults="cublas_failed cpu_fallback gpu_required",
    doing="running cuBLAS",
    on_gpu=True,
)
def cublas_gpu(facts: Facts) -> Outcome:
    """cuBLAS multiplies matrices on each GPU as the CPU does."""
    return _on_gpus(facts, steps.CUBLAS_GPU, "cublas_failed")


@check(
    380,
    steps.CUDNN_GPU,
    faults="cudnn_failed cpu_fallback gpu_required",
    doing="running cuDNN",
    on_gpu=True,
)
def cudnn_gpu(facts: Facts) -> Outcome:
    """cuDNN convolves on each GPU as the CPU does."""
    return _on_gpus(facts, steps.CUDNN_GPU, "cudnn_failed")


@check(
    390,
    steps.CHANNELS_FIRST,
    faults="channels_first_failed cpu_fallback",
    doing="running a channels-first model",
)
def channels_first(facts: Facts) -> Outcome:
    """Inference on NCHW data is right, wherever the framework offers it."""
    trials = facts[steps.CHANNELS_FIRST]
    [first, *_] = trials
    unoffered = first.device.startswith("CPU") and "NHWC" in (first.problem or "")
    if unoffered and not facts.onednn:
        return skipped(
            "only channels-last models can run here; channels-first needs a GPU or oneDNN"
        )
    return _judge(trials, "channels_first_failed")


def _on_gpus(facts: Facts, step: Step[tuple[Trial, ...]], fault: str) -> Outcome:
    trials = facts.get(step)
    return _judge(trials, fault) if trials else without_gpu(facts, why_no_gpu(facts))


def _judge(trials: Sequence[Trial], fault: str) -> Outcome:
    lines = [f"{t.operation} on {t.device}: {t.problem or 'matches'}" for t in trials]
    for trial, line in zip(trials, lines, strict=True):
        if trial.problem:
            kind = "cpu_fallback" if trial.misplaced else fault
            return diagnose("\n".join(lines), kind, " ".join(line.split())[:240])
    devices = ", ".join(dict.fromkeys(trial.device for trial in trials))
    operations = ", ".join(dict.fromkeys(trial.operation for trial in trials))
    return passed(f"correct results on {devices} for {operations}", lines)
