"""Stage the wheels and the conda packages that a repair needs, from the user's own mirrors."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit.errors import NoStackError
from envkit.installer.network import Network
from envkit.installer.packages import stage_members, stage_packages
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.progress import Progress
from envkit.recipe.model import Packages
from envkit.repair.stage import Stage
from envkit.solve.lock import CondaFile, PypiFile
from envkit.solve.solve_conda import extend_conda
from envkit.solve.solve_pypi import solve_pypi
from envkit.stack.plan import Request

_NEEDED_BY_OTHERS = ("cublas", "cusparse", "nvjitlink", "cuda-nvrtc")
_MOST = 8


def unpack_nvidia(
    stage: Stage,
    facts: Facts,
    pins: Iterable[str],
    place: Callable[[str], Path | None],
    progress: Progress,
) -> None:
    """Stage some files of NVIDIA's wheels. `place` gives each member's path, or None."""
    machine, python, wheels = facts.machine, facts[steps.PYTHON].version, list[PypiFile]()
    for pin in pins:
        name = pin.partition("==")[0]
        others = {f"nvidia-{part}-{name.rpartition('-')[2]}" for part in _NEEDED_BY_OTHERS} - {name}
        request = Request(machine.platform, python, (), Packages(pypi=(pin,), exclude=(*others,)))
        wheels += solve_pypi(request, python, machine.glibc, {})

    def staged(member: str) -> Path | None:
        return stage.place(path) if (path := place(member)) else None

    for path in stage_members([*dict.fromkeys(wheels)], staged, progress):
        path.chmod(0o644 if path.suffix == ".bc" else 0o755)


@dataclass(frozen=True)
class CondaChange:
    coming: tuple[CondaFile, ...]
    platform: str

    @property
    def versions(self) -> dict[str, str]:
        return {file.name: file.version for file in self.coming}

    @property
    def description(self) -> str:
        named = ", ".join(f"`{name}={version}`" for name, version in self.versions.items())
        return f"install {named} from conda-forge"

    def stage(self, stage: Stage, progress: Progress) -> None:
        prefix = stage.layout.prefix
        for record, paths in _records(prefix, [*self.versions]):
            for path in [record, *(prefix / inner for inner in paths)]:
                stage.remove(path)
        stage_packages(self.coming, stage.layout, stage.root, progress, Network(), self.platform)


def solve_in_conda(facts: Facts, wanted: Mapping[str, str], again: Sequence[str]) -> CondaChange:
    """`wanted` has pip's specifiers by conda's names. Those in `again` are linked anew."""
    machine = facts.machine
    specs = [f"{name} {_for_conda(versions)}".strip() for name, versions in wanted.items()]
    coming = extend_conda(facts.target.prefix, specs, [*again], machine.platform, machine.glibc)
    if len(coming) > _MOST:
        raise NoStackError(
            f"`{' '.join(specs)}` would move {len(coming)} conda packages, which is too many",
            fault="unsolvable",
            next="install it with conda, which will show them",
        )
    return CondaChange(coming, machine.platform)


def _for_conda(versions: str) -> str:
    return ",".join(v.removeprefix("==") if v.endswith("*") else v for v in versions.split(","))


def _records(prefix: Path, names: list[str]) -> Iterator[tuple[Path, list[str]]]:
    for record in (prefix / "conda-meta").glob("*.json"):
        if record.name.rsplit("-", 2)[0] in names:
            yield record, json.loads(record.read_bytes())["files"]
