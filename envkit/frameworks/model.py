"""The record of a framework and of its releases, read from the framework's own folder."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from envkit.machine.model import numbers, same_major_at_least
from envkit.system import files

Support = Literal["native", "ptx", "unsupported"]
FRAMEWORKS_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Release:
    version: str
    python: tuple[str, ...]
    cuda: str
    cudnn: str
    kernels: tuple[str, ...]
    glibc: str
    gpu: tuple[str, ...]
    source: str
    ptx: str | None = None
    also_on: tuple[str, ...] = ()
    first: str = ""
    newest_cuda: str | None = None
    newest_gpu: str = ""
    gap: tuple[str, ...] = ()
    ptx_cuda: str = ""
    libraries: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    from_source: tuple[str, ...] = ()
    build: str = ""
    """Its folder on the framework's own index, such as cu126. Empty for the wheel on PyPI."""
    in_step: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The series of each package that goes with this release, such as torchvision."""

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])

    def support(self, capability: str) -> Support:
        if self.is_known_to_fail(capability):
            return "unsupported"
        if any(same_major_at_least(capability, kernel) for kernel in self.kernels):
            return "native"
        return "ptx" if self.ptx and numbers(capability) >= numbers(self.ptx) else "unsupported"

    def is_known_to_fail(self, capability: str) -> bool:
        """On these cards, kernels or PTX that seem to fit are of no use."""
        card = numbers(capability)
        in_gap = bool(self.gap) and numbers(self.gap[0]) <= card <= numbers(self.gap[1])
        return in_gap or card > numbers(self.newest_gpu or capability)

    def ptx_for(self, capabilities: Iterable[str]) -> str:
        """The CUDA whose PTX the driver has to compile for these cards, if there is any."""
        needed = self.ptx and any(numbers(each) >= numbers(self.ptx) for each in capabilities)
        return self.ptx_cuda if needed else ""


@dataclass(frozen=True)
class Build:
    """A row of builds.toml: one CUDA build that a run of releases has on the framework's index."""

    name: str
    cuda: str
    cudnn: str
    releases: tuple[str, str]
    gpu: tuple[str, ...]
    kernels: tuple[str, ...]
    newest_gpu: str
    source: str
    gap: tuple[str, ...] = ()
    glibc: str = ""

    def covers(self, release: Release) -> bool:
        first, last = map(numbers, self.releases)
        return first <= numbers(release.series) <= last

    def of(self, release: Release) -> Release:
        return replace(
            release,
            build=self.name,
            cuda=self.cuda,
            cudnn=self.cudnn,
            kernels=self.kernels,
            newest_gpu=self.newest_gpu,
            gap=self.gap,
            gpu=self.gpu,
            libraries=(),  # The probe reads them from the installed build.
            glibc=self.glibc or release.glibc,
            source=self.source,
        )


@dataclass(frozen=True)
class Framework:
    name: str
    """Of its folder and its module. It is also its key under [stack] and the name of its check."""
    title: str
    order: int
    """Of several in one environment, the one with the lowest number runs the application."""
    xla: bool
    """It then takes a toolkit from envkit, with libdevice and ptxas. Others bring their CUDA."""
    gpu_wheel: str
    cpu_wheel: str
    windows: str
    """What a GPU needs, when native Windows will not do."""
    wheels: tuple[str, ...]
    """Its names on PyPI."""
    conda: tuple[str, ...]
    """Its names on conda-forge."""
    parts: tuple[str, ...] = ()
    """Other packages whose version must be the framework's own."""
    reserved: tuple[str, ...] = ()
    """Wheels that stand for one another, and that a recipe may ask for only under [stack]."""
    gpu_plugin: str = ""
    """A pattern for the wheels that hold its GPU code, if its own wheel does not."""
    in_step: tuple[str, ...] = ()
    """Packages of which each release needs one exact release of the framework."""
    same_cuda: Mapping[str, str] = field(default_factory=dict)
    """The releases of those that refuse to load beside another minor version of CUDA."""
    oldest_part: Mapping[str, str] = field(default_factory=dict)
    """The oldest version of its first part that a release takes, where that is not its own."""
    without_part: tuple[str, ...] = ()
    """Releases that came with no new version of that part."""
    other_plugin: Mapping[str, str] = field(default_factory=dict)
    """The version of the plugin that a version of that part works with, besides its own."""
    start_limits: Mapping[str, str] = field(default_factory=dict)
    """A requirement on one of NVIDIA's wheels that a release needs to start, and does not state."""
    old_mkl_builds: str = ""
    """A pattern for the conda builds that need MKL older than 2024.1, and do not say so."""
    other_wheel: str = ""
    """Takes the place of `cpu_wheel` outside Linux and Windows."""
    companions: tuple[str, ...] = ()
    """What the probe needs, and the wheel does not ask for. An environment that envkit did not make
    may lack one, which installed.py then names in `operations_lack` unless it is NumPy."""
    avx: str = ""
    """Why it needs AVX, if it does."""
    without_libdevice: str = ""
    """The error that its users then see."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What activation sets for a GPU build."""
    cuda_repair: bool = False
    """Its wheel asks for no CUDA, so a repair or a lock that lacks it gets one of envkit's."""
    rehearsal: tuple[str, ...] = ()
    """The functions of its rehearsal.py, in order. `script` replays what recording.py has noted."""
    rehearsed_from: str = "0"
    """The oldest release on which they work."""

    @property
    def folder(self) -> Path:
        return FRAMEWORKS_FOLDER / self.name

    @property
    def packages(self) -> tuple[str, ...]:
        return (*self.wheels, *self.conda, *self.parts)

    @property
    def holder(self) -> str:
        """The distribution that its compiled code comes with."""
        return self.parts[0] if self.gpu_plugin else self.name

    @cached_property
    def releases(self) -> tuple[Release, ...]:
        """Newest first."""
        rows = files.parse_toml(files.read_text(self.folder / "releases.toml"))["release"]
        return tuple(Release(**files.frozen(row)) for row in reversed(rows))

    @cached_property
    def _builds(self) -> tuple[Build, ...]:
        path = self.folder / "builds.toml"
        rows = files.parse_toml(files.read_text(path))["build"] if path.exists() else []
        builds = (Build(**files.frozen(row)) for row in rows)
        return tuple(sorted(builds, key=lambda build: numbers(build.cuda), reverse=True))

    def builds(self, release: Release) -> tuple[Release, ...]:
        """The release as each CUDA build on the framework's own index has it, newest CUDA first."""
        return tuple(build.of(release) for build in self._builds if build.covers(release))

    def release_of(self, version: str | None) -> Release | None:
        return next((r for r in self.releases if f"{version}.".startswith(r.series + ".")), None)

    def owns(self, package: str) -> bool:
        return package in self.packages or self.is_gpu_plugin(package)

    def is_gpu_plugin(self, package: str) -> bool:
        return bool(self.gpu_plugin and re.fullmatch(self.gpu_plugin, package))


def all_titles() -> str:
    """As in 'TensorFlow, JAX or PyTorch'."""
    *first, last = (framework.title for framework in frameworks().values())
    return f"{', '.join(first)} or {last}"


@cache
def frameworks() -> Mapping[str, Framework]:
    """By name, in their order."""
    found = [
        Framework(path.parent.name, **files.frozen(files.parse_toml(files.read_text(path))))
        for path in FRAMEWORKS_FOLDER.glob("*/framework.toml")
    ]
    return {framework.name: framework for framework in sorted(found, key=lambda each: each.order)}
