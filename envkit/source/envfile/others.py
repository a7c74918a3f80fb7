"""The limits for a file's other frameworks than TensorFlow, and for a file with none."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from envkit.frameworks.model import Framework, frameworks
from envkit.machine.platforms import platform_named
from envkit.net import torch_index
from envkit.progress import listed
from envkit.recipe import values
from envkit.recipe.model import Advice, StackLimits
from envkit.solve.holdings import cuda_in
from envkit.source.envfile.applications import Implied
from envkit.source.envfile.conda_spec import as_pep440
from envkit.source.envfile.model import Dependency, EnvironmentFile, Line, Remarks
from envkit.source.envfile.pins import (
    TENSORFLOW_RECORD,
    Markers,
    Pin,
    distinct,
    pin_of,
    pythons_for,
    releases_of,
    releases_with,
    require_known,
    specifier_of,
)
from envkit.source.envfile.tensorflow import CUDA, Stack
from envkit.stack.builds import project_name
from envkit.stack.candidates import pick_python

_OWN_CUDA = re.compile(rf"{CUDA.pattern}|cudnn|nvidia-(?!ml-py).*-cu\d+|pytorch-cuda")
_UNKNOWN_TENSORFLOW = re.compile(r"tf-nightly.*|intel-tensorflow|tensorflow-(rocm|directml)")
_NEEDS_A_DRIVER = re.compile(r".*-gpu|cupy|cudf|cuml")
_OTHER_EXTRAS = re.compile(r"cuda(?!12)\d.*|rocm|tpu")
# Where the file names none: conda's GPU builds only ask that there is a driver.
_ANY_CUDA = "12.9"


def python_alone(
    file: EnvironmentFile, dependencies: list[Dependency], python: list[Pin], remarks: Remarks
) -> Stack:
    require_known(file.path, python, ())
    if unknown := [d.name for d in dependencies if _UNKNOWN_TENSORFLOW.fullmatch(d.name)]:
        remarks.warnings.append(f"{unknown[0]} gets no CUDA and no checks: ask for tensorflow")
    best = pick_python("", pythons_for(python)) or ""
    cuda = _cuda_named(dependencies) or _ANY_CUDA * bool(_needing_a_driver(dependencies))
    limits = StackLimits(python=specifier_of(python, best), cuda=values.specifier(cuda))
    return Stack(limits, dependencies)


def with_other_frameworks(
    stack: Stack,
    file: EnvironmentFile,
    python: list[Pin],
    implied: Sequence[Implied],
    markers: Markers,
    remarks: Remarks,
) -> Stack:
    for framework in frameworks().values():
        if framework is not TENSORFLOW_RECORD:
            stack = _with(framework, stack, file, python, implied, markers, remarks)
    return stack


def _with(
    framework: Framework,
    stack: Stack,
    file: EnvironmentFile,
    python: list[Pin],
    implied: Sequence[Implied],
    markers: Markers,
    remarks: Remarks,
) -> Stack:
    name, known = framework.name, {n for release in framework.releases for n in release.in_step}
    ours = [d for d in stack.rest if framework.owns(d.name) or d.name in known]
    ours = [d for d in ours if markers.hold(d.marker, d.line)]
    named = [d for d in ours if d.name not in known]
    projects = [p for p in file.pip.direct if framework.owns(p.name or project_name(p.spec))]
    needs = [need for need in implied if need.name == name]
    if not (named or projects or needs or any(not d.conda for d in ours)):
        return stack
    limiting = [d for d in (*named, *file.pip.constraints) if d.name in framework.packages]
    pins = [pin_of(d) for d in limiting if not d.conda or as_pep440(d.version)]
    # A framework with a plugin comes in several wheels, whose last numbers may differ.
    pins = [pin for pin in pins if pin.limits][: 1 if framework.gpu_plugin else None]
    pins = distinct(pins + [need.pin for need in needs if need.firm], framework.title)
    as_written = bool(projects) or _is_as_written(file, framework, ours, pins)
    if not as_written:
        pins = _in_step(framework, ours, pins)
        releases_with(framework, python + markers.assumed, pins)
    releases = releases_of(framework, pins)
    limit = specifier_of(pins, releases[0].series if releases else "0")
    device, advice = _device(file, framework, ours, stack.rest if as_written else [], remarks)
    limits, rest = stack.limits, stack.rest
    if not limits.framework:
        texts = [f"{d.build} {d.version} {' '.join(d.extras)}" for d in ours]
        cuda = _cuda_named(rest) or cuda_in(" ".join(texts + [p.spec for p in projects]))
        limits = replace(limits, cuda=values.specifier(cuda) if as_written else "")
    if not as_written:
        if build := torch_index.build_named(d.spec for d in named):
            limit = re.sub(r"(==[\d.]+)(?=,|$)", rf"\1+{build}", limit, count=1)
        rest = [found for found in rest if not framework.owns(found.name)]
        if cuda_parts := [found.name for found in rest if _OWN_CUDA.fullmatch(found.name)]:
            remarks.notes.append(f"Left out, since the stack has its own: {listed(cuda_parts)}")
        rest = [found for found in rest if not _OWN_CUDA.fullmatch(found.name)]
    if stack.limits.framework and (stack.device == "gpu" or device != "gpu"):
        device, advice = stack.device, stack.advice
    return Stack(limits.changed({name: limit}), rest, device, advice)


def _is_as_written(
    file: EnvironmentFile, framework: Framework, ours: list[Dependency], pins: list[Pin]
) -> bool:
    """Whether the file asks for a build that the tables do not describe."""
    releases = releases_of(framework, pins)
    named = [found for found in ours if framework.owns(found.name)]
    builds = {"cpu", *(build.build for release in releases for build in framework.builds(release))}
    tags = {found.version.partition("+")[2] for found in named if "+" in found.version}
    other_pages = [o for o in file.pip.options if not torch_index.names_the_index(o)]
    return bool(named) and (
        not releases
        or any(found.conda for found in ours)
        or any(_OTHER_EXTRAS.fullmatch(extra) for found in named for extra in found.extras)
        or bool(tags - builds)
        or any(re.search(r"(?:a|b|rc|dev|post)\d", found.version) for found in named)
        or (len(builds) > 1 and any("/whl/" in option for option in other_pages))
    )


def _in_step(framework: Framework, ours: list[Dependency], pins: list[Pin]) -> list[Pin]:
    """With the framework's own version left open, that of torchvision, say, decides it."""
    for found in ours:
        fitting = [
            release
            for release in releases_of(framework, pins)
            if found.name in release.in_step and (not found.conda or as_pep440(found.version))
            if pin_of(found).meets(f"=={release.in_step[found.name]}.*")
        ]
        if fitting and found.version and fitting != releases_of(framework, pins):
            limit = f">={fitting[-1].series},<={fitting[0].version}"
            pins = [*pins, Pin((limit,), found.line, f"{framework.name}{limit}")]
    return pins


def _device(
    file: EnvironmentFile,
    framework: Framework,
    ours: list[Dependency],
    beside: list[Dependency],
    remarks: Remarks,
) -> tuple[str, Advice]:
    """`beside` are the file's packages, where its CUDA is installed as it is written."""
    kinds = {d.line: f"{d.name} {d.build} {d.version} {' '.join(d.extras)}" for d in ours}
    kinds |= {d.line: d.name for d in beside if d.name == "cpuonly"}
    on_index = framework.gpu_wheel in torch_index.OWN_PACKAGES
    build = torch_index.build_named((), file.pip.options) if on_index else ""
    if any(re.search("cpu|rocm|tpu", kind) for kind in kinds.values()) or build == "cpu":
        return "cpu", Advice()
    lines: list[Line | str] = [
        line for line, kind in kinds.items() if re.search(r"gpu|cuda|\+cu", kind)
    ]
    if platform_named(file.platform).usual:  # Elsewhere these lines would be of no use to it.
        lines += [found.line for found in _needing_a_driver(beside)]
        lines += [f"the address of the {build} build"] * bool(build)
    if not lines:
        return "auto", Advice()
    remarks.notes.append(f"The GPU build is asked for by {lines[0]}")
    asking = " and ".join(map(str, lines[:3]))
    return "gpu", Advice(on_cpu=f"for the CPU, take CUDA out of {asking}")


def _cuda_named(dependencies: list[Dependency]) -> str:
    toolkits = [d for d in _needing_a_driver(dependencies) if _OWN_CUDA.fullmatch(d.name)]
    versions = (re.fullmatch(r"(?:==)?(\d+(?:\.\d+)?)[\d.*]*", d.version) for d in toolkits)
    return next((version[1] for version in versions if version), "")


def _needing_a_driver(dependencies: list[Dependency]) -> list[Dependency]:
    names = f"{CUDA.pattern}|pytorch-cuda|{_NEEDS_A_DRIVER.pattern}"
    return [
        d for d in dependencies if d.conda and (re.fullmatch(names, d.name) or "cuda" in d.build)
    ]
