"""Give an environment libdevice and ptxas, in a folder of their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from envkit.faults.cuda.repair import fitting_wheels
from envkit.faults.framework.scope import Scope, scopes
from envkit.faults.model import Repair, repair
from envkit.faults.outcome import Finding
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.inside import bitcode
from envkit.progress import Progress
from envkit.repair.fetching import unpack_nvidia
from envkit.repair.hooks import stage_hooks
from envkit.repair.stage import Stage
from envkit.system import files

_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
_MENDED = "libdevice_missing ptxas_missing ptxas_too_old ptxas_too_new"


@repair(20, _MENDED)
def toolchain(facts: Facts, findings: Sequence[Finding]) -> Iterator[Repair]:
    for scope in scopes(facts, findings):
        yield from _in_a_folder(facts, scope)


def _in_a_folder(everything: Facts, scope: Scope) -> Iterator[Repair]:
    facts, of_ptxas = scope.facts, scope.found(_MENDED, "ptxas", "driver")
    mended = scope.found(_MENDED, "libdevice") + of_ptxas
    layout = facts.target.layout
    xla = facts.get(steps.XLA)
    if not mended or not xla:
        return
    # XLA may have found ptxas through the data directory that the hooks will put aside.
    found, data_dir = xla.ptxas.path, xla.data_dir
    ptxas = bool(of_ptxas) or bool(found and data_dir and files.is_inside(found, data_dir))
    program = layout.data_dir / "bin" / ("ptxas.exe" if layout.windows else "ptxas")
    libdevice = layout.data_dir / _LIBDEVICE
    copies = [libdevice, *map(Path, xla.libdevice.unseen)]
    copies += [Path(xla.libdevice.path)] if xla.libdevice.path and xla.libdevice.owned else []
    whole = next((copy for copy in copies if not bitcode.defect(str(copy), deep=True)), None)
    wanted = {"bin/" + program.name: program} if ptxas else {}
    wanted |= {} if whole else {_LIBDEVICE: libdevice}
    pin = fitting_wheels(facts).get("cuda-nvcc")
    if wanted and not pin:
        return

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
        own = scope.framework.variables.items()  # JAX goes by one of these before XLA_FLAGS.
        pointing = {name: value.replace("{prefix}", str(layout.prefix)) for name, value in own}
        stage_hooks(stage, everything, pointing)

    names = " and ".join("ptxas" if path == program else "libdevice" for path in wanted.values())
    said = [f"take {names} from {pin}"] if wanted else []
    said += [f"copy {whole} to where XLA can find it"] if whole and whole != libdevice else []
    description = ", ".join([*said, "add the activation scripts"])
    yield Repair(description, mended, stage_it, also_mends=("activation", "unactivated"))
