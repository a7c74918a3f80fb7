"""Give an environment libdevice, ptxas and the CUDA libraries, in a folder of their own."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from envkit.faults.cuda_libraries import built_cudnn, wrong_cudnn
from envkit.machine.model import numbers
from envkit.probe.facts import Facts
from envkit.probe.inside import bitcode
from envkit.progress import Progress
from envkit.repair.hooks import stage_hooks
from envkit.repair.stage import Stage
from envkit.repair.wheels import unpack_nvidia
from envkit.stack.tables import Toolkit, covers, nvidia_wheels, same_major_at_least, toolkits
from envkit.system import files

Work = tuple[str, Callable[[Stage, Progress], None]]
"""What a repair will do, in words, and the function that stages it."""
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
_WHEEL_OF = {"cudart": "cuda-runtime", "cublaslt": "cublas"}
_WRONG = {"cudnn_version_mismatch": ("cudnn",), "cuda_version_mismatch": ("cuda-runtime", "cublas")}


def toolchain(facts: Facts, *, ptxas: bool) -> Work | None:
    layout, xla = facts.target.layout, facts.get("xla")
    # XLA may have found ptxas through the data directory that the hooks will put aside.
    found, data_dir = xla["ptxas"]["path"], xla["data_dir"]
    ptxas = ptxas or bool(found and data_dir and files.is_inside(found, data_dir))
    program = layout.data_dir / "bin" / ("ptxas.exe" if layout.windows else "ptxas")
    libdevice = layout.data_dir / _LIBDEVICE
    copies = [libdevice, *map(Path, xla["libdevice"]["unseen"])]
    copies += [Path(xla["libdevice"]["path"])] if xla["libdevice"]["owned"] else []
    whole = next((copy for copy in copies if not bitcode.defect(str(copy), deep=True)), None)
    wanted = {"bin/" + program.name: program} if ptxas else {}
    wanted |= {} if whole else {_LIBDEVICE: libdevice}
    pin = _wheels(facts).get("cuda-nvcc")
    if wanted and not pin:
        return None

    def stage_it(stage: Stage, progress: Progress) -> None:
        pins = [pin] if wanted and pin else []
        unpack_nvidia(
            stage,
            facts,
            pins,
            lambda member: wanted.get(member.partition("cuda_nvcc/")[2]),
            progress,
        )
        if whole:
            stage.write(libdevice, whole.read_bytes())
        if ptxas:
            stage.link(layout.programs[0] / program.name, program)
        stage_hooks(stage, facts)

    names = " and ".join("ptxas" if path == program else "libdevice" for path in wanted.values())
    steps = [f"take {names} from {pin}"] if wanted else []
    steps += [f"copy {whole} to where XLA can find it"] if whole and whole != libdevice else []
    return ", ".join([*steps, "add the activation hooks"]), stage_it


def libraries(facts: Facts, fault: str) -> Work | None:
    """Link what the environment has, and fetch what it lacks. Its own packages stay as they are."""
    layout, wheels, files_at = facts.target.layout, _wheels(facts), facts.get("library_files") or {}
    loaded = (facts.get("libraries") or {}).get("found", {})
    links, parts = {}, set()
    for name, at in files_at.items():
        stem = re.sub(r"^lib|(_.*|64_.*|\.so.*)", "", name).lower()
        part, state = _WHEEL_OF.get(stem, stem), loaded.get(name)
        absent = "error" in state if state else not at["found"]
        wrong = part in _WRONG.get(fault, ()) or wrong_cudnn(
            at.get("version"), facts.get("build"), []
        )
        foreign = state and not absent and not state["owned"] and facts.target.plan
        if at["inside"] and not wrong and (foreign or (absent and at["inside"] != at["found"])):
            links[name] = part, Path(at["inside"])
        elif absent or wrong:
            parts.add(part)
    if not parts <= wheels.keys() or not (parts or links):
        return None
    links = {name: link for name, link in links.items() if link[0] not in parts}

    def place(member: str) -> Path | None:
        name = PurePosixPath(member).name
        return layout.cuda_libraries / name if re.search(r"\.(so[\d.]*|dll)$", name) else None

    def stage_it(stage: Stage, progress: Progress) -> None:
        for name, (_, source) in links.items():
            if source != layout.cuda_libraries / name:
                stage.link(layout.cuda_libraries / name, source)
        unpack_nvidia(stage, facts, [wheels[part] for part in sorted(parts)], place, progress)
        stage_hooks(stage, facts)

    steps = [f"take the libraries of {wheels[part]}" for part in sorted(parts)]
    if links:
        steps.append(f"link {len(links)} of its own CUDA libraries into {layout.cuda_libraries}")
    return ", ".join([*steps, "add the activation hooks"]), stage_it


def _wheels(facts: Facts) -> dict[str, str]:
    toolkit = next(_suitable(facts), None)
    return nvidia_wheels(toolkit, facts.machine.platform) if toolkit else {}


def _suitable(facts: Facts) -> Iterator[Toolkit]:
    """The nearest to TensorFlow's build first, of those that NVIDIA has wheels for."""
    build, plan = facts.get("build"), facts.target.plan
    if not build or not build["cuda"]:
        return
    cuda, cudnn = (plan and plan.cuda) or build["cuda"], built_cudnn(build)
    for toolkit in reversed(toolkits()):
        fits = all(
            covers(toolkit.capabilities, g.compute_capability) for g in facts.machine.visible_gpus
        )
        enough = same_major_at_least(toolkit.cuda, cuda) and same_major_at_least(
            toolkit.cudnn, cudnn or toolkit.cudnn
        )
        if fits and enough and numbers(toolkit.cuda) >= (11, 8):
            yield toolkit
