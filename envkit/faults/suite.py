"""Run the checks that apply to an environment."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from envkit.faults import framework, hardware, loader, operations, origins, versions, windows
from envkit.faults.activation import activation
from envkit.faults.application.commands import commands, imports, start
from envkit.faults.application.gui import gui
from envkit.faults.application.inference import inference
from envkit.faults.application.throughput import throughput
from envkit.faults.application.video import video
from envkit.faults.cuda_files import cuda_files
from envkit.faults.cuda_libraries import cuda_libraries
from envkit.faults.cures import usual_cure
from envkit.faults.driver import driver
from envkit.faults.files import files, journal
from envkit.faults.gpu import gpu, without_gpu
from envkit.faults.hooks import hooks
from envkit.faults.kernels import kernels
from envkit.faults.libdevice import libdevice
from envkit.faults.modules import modules
from envkit.faults.onednn import onednn
from envkit.faults.opencv import opencv
from envkit.faults.outcome import RECREATE, SEVERITIES, Check, Finding, Outcome, skipped
from envkit.faults.ptxas import ptxas
from envkit.faults.python import python
from envkit.faults.qt import qt
from envkit.faults.symptoms import step_failure
from envkit.faults.ulimit import ulimit
from envkit.faults.unactivated import unactivated
from envkit.faults.xla_flags import xla_flags
from envkit.probe.facts import Facts


@dataclass(frozen=True)
class Entry:
    function: Callable[[Facts], Outcome | None]
    step: str
    """The probe step that it reads. Without that step, the check does not apply."""
    doing: str = ""
    """For the message when the step fails. With none, another check reports that."""
    on_gpu: bool = False
    or_step: str = ""
    """For a framework that does not have the first."""

    @property
    def id(self) -> str:
        return self.function.__name__


# Causes come before their symptoms, and findings keep this order.
CHECKS = (
    Entry(journal, "journal"),
    Entry(ulimit, "ulimits"),
    Entry(python, "python", "starting"),
    Entry(hardware.cpu, "packages"),
    Entry(windows.path_length, "windows", "looking at Windows"),
    Entry(windows.msvc, "windows"),
    Entry(origins.isolation, "packages", "listing the packages"),
    Entry(files, "files", "checking the packages' files"),
    Entry(loader.library_path, "loader", "reading the library path"),
    Entry(loader.openmp, "loader"),
    Entry(versions.numpy, "packages"),
    Entry(versions.protobuf, "packages"),
    Entry(versions.keras, "packages"),
    Entry(versions.h5py, "packages"),
    Entry(opencv, "packages"),
    Entry(origins.overwritten, "packages"),
    Entry(hardware.build, "packages"),
    Entry(hardware.availability, "variables", "reading the variables"),
    Entry(hooks, "hooks", "running the activation hooks"),
    Entry(activation, "startup", "reading the activation"),
    Entry(xla_flags, "xla", "reading XLA_FLAGS"),
    Entry(libdevice, "xla", "looking for libdevice"),
    Entry(ptxas, "xla", "running ptxas"),
    Entry(framework.tensorflow, "tensorflow", "importing TensorFlow"),
    Entry(framework.jax, "jax", "importing JAX"),
    Entry(framework.torch, "torch", "importing PyTorch"),
    Entry(cuda_libraries, "libraries", "loading the CUDA libraries"),
    Entry(cuda_files, "library_files", "looking for the CUDA libraries"),
    Entry(driver, "xla", or_step="kernels"),
    Entry(kernels, "kernels", "counting the GPU kernels"),
    Entry(unactivated, "startup"),
    Entry(gpu, "devices", "looking for GPUs", on_gpu=True),
    Entry(onednn, "sleap_onednn"),
    Entry(operations.jit_cpu, "jit_cpu", "compiling for the CPU"),
    Entry(operations.math_cpu, "math_cpu", "computing on the CPU"),
    Entry(operations.jit_gpu, "jit_gpu", "compiling for the GPU", on_gpu=True),
    Entry(operations.cublas_gpu, "cublas_gpu", "running cuBLAS", on_gpu=True),
    Entry(operations.cudnn_gpu, "cudnn_gpu", "running cuDNN", on_gpu=True),
    Entry(operations.channels_first, "channels_first", "running a channels-first model"),
    Entry(modules, "packages"),
    Entry(qt, "packages"),
    Entry(imports, "imports", "importing the application"),
    Entry(commands, "commands", "running the commands"),
    Entry(start, "start", "looking for the start command"),
    Entry(inference, "inference", "running the model"),
    Entry(throughput, "throughput", "timing the model"),
    Entry(video, "video", "decoding a video"),
    Entry(gui, "gui", "opening the main window"),
)


def run_checks(facts: Facts) -> tuple[tuple[Check, ...], tuple[Finding, ...]]:
    checks, timed = [], set()
    findings: dict[tuple[str, str], Finding] = {}
    for entry in CHECKS:
        if not (outcome := _outcome(entry, facts)):
            continue
        if entry.on_gpu and outcome.fault in _optional(findings.values(), facts):
            outcome = replace(outcome, status="warned")
        fact = facts.activated.get(entry.step)
        seconds = outcome.seconds or (fact.seconds if fact and entry.step not in timed else 0.0)
        timed.add(entry.step)
        checks.append(
            Check(entry.id, outcome.status, outcome.summary, outcome.evidence, round(seconds, 3))
        )
        errors = {finding.fault for finding in findings.values() if finding.severity == "error"}
        if outcome.fault and not (outcome.symptom and outcome.fault in errors):
            severity = SEVERITIES[outcome.status]
            finding = Finding(outcome.fault, severity, outcome.summary, outcome.fix, entry.id)
            findings.setdefault((outcome.fault, outcome.summary), finding)
    order = [*SEVERITIES.values()]
    ranked = sorted(findings.values(), key=lambda finding: order.index(finding.severity))
    limited = any(finding.check == "ulimit" for finding in ranked)

    def cure(finding: Finding) -> str:
        usual = usual_cure(finding.fault, facts)
        return "raise that limit first" if limited and RECREATE in usual else usual

    return tuple(checks), tuple(replace(f, fix=f.fix or cure(f)) for f in ranked)


def _optional(findings: Iterable[Finding], facts: Facts) -> set[str]:
    """What an older TensorFlow does without, though the probe's own jit_compile needs it."""
    tools = [f for f in findings if f.check in ("libdevice", "ptxas") and not facts.target.plan]
    return {finding.fault for finding in tools if finding.severity == "warning"}


def _outcome(entry: Entry, facts: Facts) -> Outcome | None:
    fact = facts.activated.get(entry.step) or facts.activated.get(entry.or_step)
    if fact is None:
        demanded = entry.function is gpu and facts.require_gpu
        return without_gpu(facts, "this is a CPU build") if demanded else None
    if fact.skipped:
        return without_gpu(facts, fact.skipped) if entry.on_gpu else skipped(fact.skipped)
    if fact.error is None:
        return entry.function(facts)
    if entry.doing:
        return step_failure(fact, f"{entry.id}_failed", entry.doing)
    return skipped("an earlier check failed")
