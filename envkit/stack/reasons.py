"""Put into words why a stack was chosen, and what may still go wrong with it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from envkit.machine.model import Machine, driver_advice, numbers
from envkit.recipe.model import Recipe
from envkit.stack.builds import wanted_build, why_no_index
from envkit.stack.candidates import Candidate
from envkit.stack.driver import driver_at_least
from envkit.stack.tables import architecture_of


def reasons_for(
    chosen: Candidate, limits: Sequence[str], recipe: Recipe, machine: Machine
) -> list[str]:
    """`limits` are what ruled out better candidates."""
    if chosen.is_listed:
        reasons = [*_as_listed(chosen, recipe)]
    else:
        reasons = [*_as_picked(chosen, limits, recipe, machine.platform)]
    return [*reasons, *_on_this_machine(chosen, machine)] if chosen.toolkit else reasons


def python_as_allowed(python: str, recipe: Recipe) -> str:
    return f"Python {python}: the recipe allows {_plain(recipe.stack.python) or 'any version'}"


def _plain(versions: str) -> str:
    """'==3.8.*' is said as '3.8'. A range stays as it is written."""
    return re.sub(r"^==([\d.]+)\.\*$", r"\1", versions)


def _as_listed(chosen: Candidate, recipe: Recipe) -> Iterator[str]:
    framework, release = chosen.framework, chosen.release
    title = f"{framework.title} {release.version}".strip()
    is_solved = framework.name in (recipe.held or {})
    yield f"{title}: installed as the packages ask for it, and then checked"
    yield python_as_allowed(chosen.python, recipe)
    if chosen.toolkit and is_solved:
        yield f"CUDA {release.cuda}: the version that {framework.title} was built with"
    elif chosen.toolkit:
        why = (
            "as asked for" if recipe.stack.cuda == f"=={release.cuda}.*" else "the newest that fits"
        )
        yield f"CUDA {release.cuda}: {why}; checked again once the exact packages are chosen"


def _as_picked(
    chosen: Candidate, limits: Sequence[str], recipe: Recipe, platform: str
) -> Iterator[str]:
    within = f" and that fits {' and '.join(limits)}" if limits else ""
    framework, release, toolkit = chosen.framework, chosen.release, chosen.toolkit
    asked = _plain(recipe.stack.python)
    yield f"{framework.title} {release.version}: the newest that the recipe allows{within}"
    why = f"the recipe asks for {asked}" if asked else f"{chosen.python} is widely supported"
    yield (
        f"Python {chosen.python}: {chosen.series} runs on {release.python[0]} "
        f"to {release.python[-1]}, and {'the packages need this one' if recipe.python else why}"
    )
    if release.build:
        why = "no build on PyPI fits" if toolkit else "PyPI's build brings gigabytes of CUDA"
        if release.build == wanted_build(recipe, framework, platform):
            why = "the recipe asks for it"
        yield f"Build {release.build}, from {framework.title}'s own download site: {why}"
    if not toolkit:
        if not framework.xla and not release.build and platform in release.gpu:
            yield (
                f"CUDA is downloaded too: PyPI's {framework.title} always comes with these "
                "GPU libraries"
            )
        return
    pair = f"CUDA {toolkit.cuda}, cuDNN {toolkit.cudnn}"
    if not framework.xla:
        yield f"{pair}: NVIDIA's GPU libraries, which come with {chosen.series}"
        return
    built = f"{framework.title} (built for {release.cuda} and {release.cudnn})"
    if toolkit.lent:
        yield f"{pair}: the other framework's NVIDIA libraries, which also fit {built}"
    else:
        yield f"{pair}: the newest NVIDIA libraries that fit {' and '.join([built, *limits])}"
    yield (
        f"ptxas {toolkit.ptxas}, with libdevice: NVIDIA's tools that {framework.title} needs "
        "to compile code for the GPU"
    )


def _on_this_machine(chosen: Candidate, machine: Machine) -> Iterator[str]:
    assert chosen.toolkit
    cuda, (minimum, own) = chosen.toolkit.cuda, chosen.toolkit.drivers(machine)
    if not machine.driver:
        yield f"Driver: the machine with the GPU will need NVIDIA driver {minimum} or newer"
    elif driver_at_least(machine.driver, max(own, minimum, key=numbers)):
        yield f"Driver {machine.driver}: new enough for CUDA {cuda}"
    elif not driver_at_least(machine.driver, minimum):
        yield (
            f"Driver {machine.driver}: runs CUDA {cuda} through a forward-compatibility "
            f"library for CUDA {machine.driver_cuda}"
        )
    else:
        yield (
            f"Driver {machine.driver}: can run CUDA {cuda}, although that came with driver {own} "
            f"(NVIDIA's minor-version compatibility, which needs {minimum})"
        )
    for gpu in machine.visible_gpus:
        native = chosen.release.support(gpu.compute_capability) == "native"
        kind = "fully supported" if native else "supported, with a slow first start"
        kind = f"CUDA {cuda} supports it" if chosen.is_listed else kind
        yield f"GPU: {gpu} ({architecture_of(gpu.compute_capability).name}): {kind}"
    if not machine.visible_gpus:
        oldest, newest = chosen.capabilities
        yield (
            "GPU: this is for NVIDIA cards whose compute capability (generation) is "
            f"{oldest} to {newest}"
        )


def about_the_build(chosen: Candidate, recipe: Recipe, platform: str) -> list[str]:
    """A warning, if it is not the build that the recipe names or that envkit would have taken."""
    framework, build = chosen.framework, chosen.release.build
    wanted = wanted_build(recipe, framework, platform)
    if chosen.is_listed or not framework.builds(chosen.release):
        return []
    title = f"{framework.title} {chosen.release.version}"
    instead = f"{title}+{build} is used" if build else f"PyPI's build of {title} is used"
    if wanted and wanted != build and (wanted != "cpu" or platform in chosen.release.gpu):
        why = why_no_index(recipe) or "it has no such build for this machine"
        return [f"{instead} instead of {wanted}, since {why}."]
    return [f"{instead}, since {recipe.without_index}."] if recipe.without_index else []


def warnings_for(chosen: Candidate, machine: Machine) -> list[str]:
    warnings = []
    if machine.driver_fault and not machine.all_hidden:
        warnings.append(
            f"The GPU check will fail, because {machine.driver_problem}: {driver_advice(machine)}"
        )
    for gpu in machine.visible_gpus:
        if chosen.release.support(gpu.compute_capability) == "ptx":
            warnings.append(
                f"The first start can take minutes: {chosen.series} has no ready-made code for "
                f"compute capability {gpu.compute_capability}, so the driver compiles it from PTX"
            )
        kind = architecture_of(gpu.compute_capability)
        if machine.driver and kind.last_driver and numbers(machine.driver)[0] > kind.last_driver:
            warnings.append(f"Driver {machine.driver} no longer supports {kind.name} GPUs")
    return warnings
