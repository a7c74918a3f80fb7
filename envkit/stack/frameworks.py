"""All that the resolver knows of a framework: one file in data/ for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from envkit.machine.model import MACOS, numbers
from envkit.recipe.model import Packages
from envkit.stack.plan import Plan
from envkit.stack.tables import Release, Toolkit, bundled_toolkit, read_table, toolkits
from envkit.system import files


@dataclass(frozen=True)
class Framework:
    name: str
    title: str
    xla: bool
    """It then takes a toolkit from envkit, with libdevice and ptxas. Others bring their CUDA."""
    gpu_wheel: str
    cpu_wheel: str
    windows: str
    """What a GPU needs, when native Windows will not do."""
    releases: tuple[Release, ...]
    """Newest first."""
    macos_wheel: str = ""
    companions: tuple[str, ...] = ()
    """What the probe needs, and the wheel does not ask for."""
    avx: str = ""
    """Why it needs AVX, if it does."""
    without_libdevice: str = ""
    """The error that its users then see."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What activation sets for a GPU build."""

    def release_of(self, version: str | None) -> Release | None:
        return next((r for r in self.releases if f"{version}.".startswith(r.series + ".")), None)

    def toolkits_for(self, release: Release) -> list[Toolkit]:
        """Newest first."""
        if self.xla:
            return [toolkit for toolkit in toolkits() if release.runs_on(toolkit)]
        return [bundled_toolkit(release)]

    def packages(self, release: Release, platform: str, *, gpu: bool) -> Packages:
        on_cpu = (platform in MACOS and self.macos_wheel) or self.cpu_wheel
        wheel = f"{self.gpu_wheel if gpu else on_cpu}=={release.version}"
        return Packages(
            pypi=(wheel, *self.companions, *release.pins), from_source=release.from_source
        )


@cache
def framework_named(name: str) -> Framework:
    data = read_table(name)
    rows = tuple(Release(**files.frozen(row)) for row in reversed(data["release"]))
    return Framework(name, releases=rows, **files.frozen(data["framework"]))


def framework_of(plan: Plan | None) -> Framework:
    """An environment with no plan, or with no framework in it, is searched for TensorFlow."""
    return framework_named((plan and plan.framework) or "tensorflow")


def planned(plan: Plan) -> tuple[Release, Toolkit] | None:
    """The rows that a GPU plan was made from."""
    framework = framework_of(plan)
    release = framework.release_of(plan.framework_version)
    fitting = framework.toolkits_for(release) if release else []
    toolkit = next((toolkit for toolkit in fitting if toolkit.cuda == plan.cuda), None)
    return (release, toolkit) if release and toolkit else None


def gpu_range(release: Release, toolkit: Toolkit) -> tuple[str, str]:
    """The oldest and newest GPU that every part supports."""
    oldest, newest = toolkit.capabilities
    return max(oldest, release.kernels[0], key=numbers), newest


def planned_range(plan: Plan) -> tuple[str, ...]:
    """Empty for a stack that the tables do not hold."""
    rows = planned(plan)
    return gpu_range(*rows) if rows else ()
