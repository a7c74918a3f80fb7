"""Give a framework its CUDA libraries: the wheels that it asks for, or a folder of envkit's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from envkit.faults.cuda.checks import built_cudnn, wrong_cudnn
from envkit.faults.cuda.wheels import holds_the_compiler, restored
from envkit.faults.framework.repair import repairs_by
from envkit.faults.framework.scope import Scope, scopes
from envkit.faults.model import Repair, repair
from envkit.faults.outcome import Finding
from envkit.machine.model import numbers, same_major_at_least
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.progress import Progress
from envkit.repair.fetching import unpack_nvidia
from envkit.repair.hooks import stage_hooks
from envkit.repair.stage import Stage
from envkit.stack.tables import Toolkit, covers, nvidia_wheels, toolkits

_WHEEL_OF = {"cudart": "cuda-runtime", "cublaslt": "cublas"}
_WRONG = {"cudnn_version_mismatch": ("cudnn",), "cuda_version_mismatch": ("cuda-runtime", "cublas")}
_MENDED = "cuda_library_missing cudnn_version_mismatch cuda_version_mismatch"
_OF_XLA = "libdevice_missing ptxas_missing ptxas_too_old ptxas_too_new"
_OF_LIBRARIES = ("nvidia_wheels", "cuda_libraries", "cuda_files")
_OF_COMPILER = ("libdevice", "ptxas", "driver")


@repair(7, _MENDED)
def own_wheels(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    for scope in scopes(facts, findings):
        if not (change := restored(scope.facts)):
            continue
        checks = _OF_LIBRARIES + _OF_COMPILER * holds_the_compiler(change)
        if mended := scope.found(f"{_MENDED} {_OF_XLA}", *checks):
            # What an intruder asks for no longer matters once it has gone.
            needless = checks + ("requirements",) * bool(change.leaving)
            yield from repairs_by(facts, scope, change, mended, ("cuda_libraries",), needless)


# It comes last, since it moves the work to the GPU, where that would fail without libdevice.
@repair(50, _MENDED)
def libraries(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    for scope in scopes(facts, findings):
        mended = scope.found(_MENDED, "cuda_libraries", "cuda_files")
        if mended and scope.framework.cuda_repair:
            yield from _in_a_folder(facts, scope, mended)


def _in_a_folder(whole: Facts, scope: Scope, mended: tuple[Finding, ...]) -> Iterator[Repair]:
    """Link what the environment has, and fetch what it lacks. Its own packages stay as they are."""
    facts = scope.facts
    layout = facts.target.layout
    wheels = fitting_wheels(facts)
    files_at = facts.get(steps.LIBRARY_FILES) or {}
    loaded = found.found if (found := facts.get(steps.LIBRARIES)) else {}
    links, parts = {}, set()
    for name, at in files_at.items():
        stem = re.sub(r"^lib|(_.*|64_.*|\.so.*)", "", name).lower()
        part, state = _WHEEL_OF.get(stem, stem), loaded.get(name)
        absent = state.error is not None if state else not at.found
        wrong = part in _WRONG.get(mended[0].fault, ()) or wrong_cudnn(facts, at.version)
        foreign = state and not absent and not state.owned and facts.target.plan
        if at.inside and not wrong and (foreign or (absent and at.inside != at.found)):
            links[name] = part, Path(at.inside)
        elif absent or wrong:
            parts.add(part)
    if not parts <= wheels.keys() or not (parts or links):
        return
    links = {name: link for name, link in links.items() if link[0] not in parts}

    def place(member: str) -> Path | None:
        name = PurePosixPath(member).name
        return layout.cuda_libraries / name if re.search(r"\.(so[\d.]*|dll)$", name) else None

    def stage_it(stage: Stage, progress: Progress) -> None:
        for name, (_, source) in links.items():
            if source != layout.cuda_libraries / name:
                stage.link(layout.cuda_libraries / name, source)
        unpack_nvidia(stage, facts, [wheels[part] for part in sorted(parts)], place, progress)
        stage_hooks(stage, whole)

    said = [f"take the libraries of {wheels[part]}" for part in sorted(parts)]
    if links:
        said.append(f"link {len(links)} of its own CUDA libraries into {layout.cuda_libraries}")
    description = ", ".join([*said, "add the activation scripts"])
    # Only loading is proof.
    yield Repair(description, mended, stage_it, proved_by=scope.ids("cuda_libraries"))


def fitting_wheels(facts: Facts) -> dict[str, str]:
    """NVIDIA's wheels for this framework and these GPUs, by names such as 'cudnn'."""
    toolkit = next(_suitable(facts), None)
    return nvidia_wheels(toolkit, facts.machine.platform) if toolkit else {}


def _suitable(facts: Facts) -> Iterator[Toolkit]:
    """The nearest to the framework's build first, of those that NVIDIA has wheels for."""
    build, plan = facts.build, facts.target.plan
    if not build or not build.cuda or not (facts.framework and facts.framework.xla):
        return
    cuda, cudnn = (plan and plan.cuda) or build.cuda, built_cudnn(facts)
    for toolkit in reversed(toolkits()):
        fits = all(
            covers(toolkit.capabilities, g.compute_capability) for g in facts.machine.visible_gpus
        )
        enough = same_major_at_least(toolkit.cuda, cuda) and same_major_at_least(
            toolkit.cudnn, cudnn or toolkit.cudnn
        )
        if fits and enough and numbers(toolkit.cuda) >= (11, 8):
            yield toolkit
