"""Put the reason for each choice into words."""

from __future__ import annotations

from envkit.machine.advice import driver_advice
from envkit.machine.model import Machine, numbers
from envkit.recipe.model import Recipe
from envkit.stack.candidates import Candidate
from envkit.stack.fit import Fit, driver_at_least
from envkit.stack.tables import architecture_of


def reasons_for(fit: Fit, recipe: Recipe, machine: Machine) -> list[str]:
    chosen = fit.left[0]
    framework, release, toolkit = chosen.framework, chosen.release, chosen.toolkit
    within = f" and that fits {' and '.join(fit.limits)}" if fit.limits else ""
    asked = recipe.stack.python
    reasons = [
        f"{framework.title} {release.version}: the newest that the recipe allows{within}",
        f"Python {chosen.python}: {chosen.series} has wheels for {release.python[0]} "
        f"to {release.python[-1]}, and "
        + (f"the recipe asks for {asked}" if asked else "this one is widely supported"),
    ]
    if not toolkit:
        if not framework.xla and machine.platform in release.gpu:
            reasons.append(f"CUDA is downloaded too: PyPI has no {framework.title} without it")
        return reasons
    oldest, newest = chosen.capabilities
    minimum, own = toolkit.drivers(machine)
    pair = f"CUDA {toolkit.cuda}, cuDNN {toolkit.cudnn}"
    if framework.xla:
        reasons += [
            f"{pair}: the newest that can stand in for the CUDA {release.cuda} and cuDNN "
            f"{release.cudnn} of {framework.title}'s build{within}",
            f"ptxas {toolkit.ptxas}, with libdevice: for the kernels that XLA compiles at run time",
        ]
    else:
        reasons.append(f"{pair}: the wheel of {chosen.series} brings them")
    if not machine.driver:
        reasons.append(f"Driver: none known; the GPU's machine needs {minimum} or newer")
    elif driver_at_least(machine.driver, own):
        reasons.append(f"Driver {machine.driver}: runs CUDA {toolkit.cuda}")
    else:
        reasons.append(
            f"Driver {machine.driver}: older than CUDA {toolkit.cuda}'s own ({own}), but runs it "
            f"by minor-version compatibility, which needs {minimum}"
        )
    for gpu in machine.visible_gpus:
        native = release.support(gpu.compute_capability) == "native"
        kind = "native kernels" if native else "PTX fallback"
        reasons.append(f"GPU: {gpu} ({architecture_of(gpu.compute_capability).name}): {kind}")
    if not machine.visible_gpus:
        reasons.append(
            f"GPU: none known; this stack covers compute capability {oldest} to {newest}"
        )
    return reasons


def warnings_for(chosen: Candidate, machine: Machine) -> list[str]:
    warnings = []
    if machine.driver_fault and not machine.all_hidden:
        warnings.append(
            f"The GPU check will fail, because {machine.driver_problem}: {driver_advice(machine)}"
        )
    for gpu in machine.visible_gpus:
        if chosen.release.support(gpu.compute_capability) == "ptx":
            warnings.append(
                f"{chosen.series} has no kernels for compute capability "
                f"{gpu.compute_capability}: the driver compiles them from PTX at first use, "
                "which can take minutes"
            )
        kind = architecture_of(gpu.compute_capability)
        if machine.driver and kind.last_driver and numbers(machine.driver)[0] > kind.last_driver:
            warnings.append(f"Driver {machine.driver} no longer supports {kind.name} GPUs")
    return warnings
