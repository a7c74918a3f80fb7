from __future__ import annotations

from dataclasses import replace

from envkit.faults import cures
from envkit.faults.framework.builds import affected, is_set_up_for_a_gpu
from envkit.faults.framework.changes import cure_by, to_fitting_build
from envkit.faults.model import check, cure
from envkit.faults.outcome import RECREATE, Outcome, failed, passed, skipped
from envkit.machine.model import Machine, driver_advice, numbers
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.stack.driver import first_driver, runs, shortfalls


@check(
    290,
    steps.PACKAGES,
    steps.XLA,
    steps.KERNELS,
    faults="driver_too_old driver_missing driver_library_mismatch driver_broken ptxas_too_new",
    each_framework=True,
)
def driver(facts: Facts) -> Outcome | None:
    """The driver knows the GPU, can run the framework's CUDA, and can load what ptxas makes."""
    machine, cuda = as_loaded(facts), cuda_in_use(facts)
    if not is_set_up_for_a_gpu(facts):
        return None
    if machine.all_hidden:
        return skipped("CUDA_VISIBLE_DEVICES hides the GPUs")
    if machine.driver_fault and not machine.driver and not facts.get(steps.DEVICES):
        return not_answering(facts)
    if not cuda or not (needed := first_driver(machine, cuda)):
        return skipped(f"envkit does not know which driver CUDA {cuda} needs")
    if not machine.driver:
        return skipped(f"no NVIDIA driver here; CUDA {cuda} needs driver {needed} or newer")
    newest = machine.driver_cuda
    evidence = [f"driver {machine.driver} supports CUDA up to {newest}"] if newest else []
    without = f"{affected(facts)} will run without your GPU, because"
    if lack := next(shortfalls(machine, cuda), None):
        what = (
            "is too old for CUDA" if lack.cause == "cuda" else "is too old for compute capability"
        )
        summary = f"{without} driver {machine.driver} {what} {lack.subject}"
        evidence.append(f"{facts.title} {facts.version} needs driver {lack.needed} or newer here")
        return failed("driver_too_old", summary, newer_driver(facts, lack.needed), evidence)
    ptxas = xla.ptxas if (xla := facts.get(steps.XLA)) else None
    if ptxas and ptxas.version and not runs(machine, ptxas.version):
        summary = (
            f"{affected(facts)} will fail on your GPU, because driver {machine.driver} cannot load "
            f"code from the GPU compiler, ptxas {ptxas.version}"
        )
        return failed("ptxas_too_new", summary, evidence=[*evidence, f"XLA takes {ptxas.path}"])
    older = newest and numbers(newest) < numbers(cuda)
    how = f", although it was made for CUDA {newest} (minor-version compatibility)" if older else ""
    return passed(f"driver {machine.driver} runs CUDA {cuda}{how}", evidence)


def not_answering(facts: Facts) -> Outcome:
    machine = facts.machine
    summary = f"{affected(facts)} will run without your GPU, because {machine.driver_problem}"
    outcome = failed(machine.driver_fault or "", summary, driver_advice(machine))
    return replace(outcome, symptom=True)  # Every framework would repeat it.


def newer_driver(facts: Facts, needed: str) -> str:
    """Or a build for the driver that is there, since many users cannot change it."""
    advice = driver_advice(facts.machine, needed)
    if change := to_fitting_build(facts):
        return f"{advice}. Or, {cure_by(facts, change)}"
    return f"{advice}; or {RECREATE} on this machine" if facts.target.plan_from_tables else advice


@cure("driver_too_old")
def by_an_error(facts: Facts) -> str:
    """Only an error's text has shown it."""
    return cures.general_cure("driver_too_old", facts)


def cuda_in_use(facts: Facts) -> str | None:
    stack = facts.target.plan_from_tables or facts.build
    return stack.cuda if stack else None


def as_loaded(facts: Facts) -> Machine:
    """The machine, with the CUDA of the libcuda that the framework loaded. The environment's hooks
    may lead it to a forward-compatibility library that envkit itself does not see."""
    libraries = None if facts.machine.described else facts.get(steps.LIBRARIES)
    loaded = libraries.driver.version if libraries else None
    return replace(facts.machine, driver_cuda=loaded or facts.machine.driver_cuda)
