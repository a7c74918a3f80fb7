"""For a file that asks for TensorFlow: the packages that make its stack, its device and limits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from envkit.errors import NoStackError
from envkit.frameworks.model import Release
from envkit.machine.model import numbers
from envkit.machine.platforms import platform_named
from envkit.progress import listed
from envkit.recipe import values
from envkit.recipe.model import Advice, StackLimits
from envkit.source.envfile.applications import Implied
from envkit.source.envfile.conda_spec import as_pep440
from envkit.source.envfile.exported import is_exported
from envkit.source.envfile.model import Dependency, EnvironmentFile, Line, Remarks
from envkit.source.envfile.pins import (
    TENSORFLOW_RECORD,
    Markers,
    Pin,
    all_meet,
    contradiction,
    distinct,
    lines_of,
    pin_of,
    pythons_for,
    releases_for,
    releases_with,
    require_known,
    span,
    specifier_of,
)
from envkit.stack.candidates import pick_python
from envkit.stack.tables import Toolkit, toolkits_for

TENSORFLOW = re.compile(r"tensorflow(-(gpu|cpu|base|mkl|eigen|intel|macos))?")
CUDA = re.compile(r"cudatoolkit|cuda|cuda-(version|toolkit|runtime)|nvidia-cuda-runtime-cu\d+")
_CUDNN = re.compile(r"cudnn|libcudnn|nvidia-cudnn-cu\d+")
_TOOLKIT_PARTS = re.compile(
    r"cuda-(nvcc|nvvm|crt|cudart|cupti|nvrtc|libraries|cccl|compiler).*|cupti|_tflow_select"
    r"|lib(cublas|cufft|curand|cusolver|cusparse|nvjitlink)(-dev|-static)?|libcudnn-dev"
    r"|nvidia-(cuda-(nvcc|cupti|nvrtc)|cublas|cufft|curand|cusolver|cusparse|nccl|nvjitlink)-cu\d+"
)
# conda's builds of these would bring conda's TensorFlow, or versions that the wheel refuses.
_COMPANIONS = re.compile(
    r"keras(-(preprocessing|applications|tuner|gpu))?|tf-keras|tensorboard"
    r"|tensorflow-(estimator|hub|probability|datasets|metadata|addons|text|io)"
)
# In an export, these are at the versions of conda's build, which the wheel often refuses.
_ITS_NEEDS = re.compile(
    r"absl-py|astunparse|(python-)?flatbuffers|gast|google-(auth(-oauthlib)?|pasta)|grpc(io|-cpp)"
    r"|keras(-preprocessing)?|ml[-_]dtypes|opt[-_]einsum|(lib)?protobuf|libtensorflow.*|wrapt"
    r"|tensorboard(-.*)?|tensorflow-estimator|typing[-_]extensions|libgrpc|libabseil|abseil-cpp"
)
_USE_CUDA_TOO = ("pytorch", "pytorch-gpu", "pytorch-cuda", "torch", "jax", "cupy", "cudf")


@dataclass
class Asked:
    tensorflow: list[Pin] = field(default_factory=list)
    cuda: list[Pin] = field(default_factory=list)
    cudnn: list[Pin] = field(default_factory=list)
    gpu: list[Line] = field(default_factory=list)
    """The lines that ask for TensorFlow's GPU build."""
    cpu: list[Line] = field(default_factory=list)
    from_conda: list[Dependency] = field(default_factory=list)
    rest: list[Dependency] = field(default_factory=list)


@dataclass(frozen=True)
class Stack:
    limits: StackLimits
    rest: list[Dependency]
    device: str = "cpu"
    advice: Advice = field(default_factory=Advice)


def tensorflow_stack(
    file: EnvironmentFile,
    dependencies: list[Dependency],
    python: list[Pin],
    implied: Sequence[Implied],
    markers: Markers,
    remarks: Remarks,
) -> Stack:
    exported = is_exported(file)
    asked = _sort_out(dependencies, markers, remarks, exported=exported)
    for found in file.pip.constraints:
        if TENSORFLOW.fullmatch(found.name) and markers.hold(found.marker, found.line):
            asked.tensorflow.append(pin_of(found))
    python, pins = _with_implied(asked, python + markers.assumed, implied, remarks)
    require_known(file.path, python, pins, [p for p in asked.cuda + asked.cudnn if p.limits])
    releases = releases_with(TENSORFLOW_RECORD, python, pins)
    device, advice = _device(asked, file.platform, remarks)
    limits = StackLimits()
    if device == "gpu":
        wanted = CudaPins(distinct(asked.cuda, "CUDA"), distinct(asked.cudnn, "cuDNN"))
        fitting = [release for release in releases if not wanted.against(release)]
        if not fitting and _for_another_build(wanted, releases, asked, exported):
            remarks.warnings.append(
                f"{lines_of(wanted.all)} cannot serve TensorFlow's wheel, so envkit picks its CUDA"
            )
            wanted, fitting = CudaPins((), ()), releases
        if not fitting:
            raise mismatch(wanted, releases, pins or python, pythons_for(python))
        limits = _cuda_limits(wanted, fitting, file.platform, remarks)
        if wanted.all:
            newer = f"remove {lines_of(wanted.all)}, so that envkit can pick a newer CUDA"
            advice = replace(advice, gpu_too_new=newer)
        if fitting[0] is not releases[0]:
            major, minor = numbers(fitting[0].series)
            pins = [*pins, Pin((f"<{major}.{minor + 1}",), wanted.all[0].line)]
        releases = fitting
    best = pick_python("", pythons_for(python, releases[0].python)) or ""
    tensorflow = specifier_of(pins, releases[0].series)
    limits = limits.changed({"python": specifier_of(python, best), "tensorflow": tensorflow})
    return Stack(limits, asked.rest, device, advice)


def _sort_out(
    dependencies: list[Dependency], markers: Markers, remarks: Remarks, *, exported: bool
) -> Asked:
    asked, parts = Asked(), []
    # PyTorch's wheel brings NVIDIA's, so an export lists them whatever TensorFlow uses.
    for_torch = any(found.name == "torch" for found in dependencies)
    for found in dependencies:
        name = found.name
        if not any(p.fullmatch(name) for p in (TENSORFLOW, CUDA, _CUDNN, _TOOLKIT_PARTS)):
            asked.rest.append(found)
        elif not markers.hold(found.marker, found.line):
            continue
        elif TENSORFLOW.fullmatch(name):
            _take_tensorflow(found, asked)
        elif _TOOLKIT_PARTS.fullmatch(name) or (for_torch and not found.conda):
            parts.append(name)
        else:
            (asked.cuda if CUDA.fullmatch(name) else asked.cudnn).append(pin_of(found))
            if major := re.search(r"-cu(\d+)$", name):
                asked.cuda.append(Pin((f"=={major[1]}.*",), found.line))
    if parts:
        remarks.notes.append(f"Left out, since the stack has its own: {listed(parts)}")
    _replace_conda_build(asked, remarks, exported=exported)
    return asked


def _take_tensorflow(found: Dependency, asked: Asked) -> None:
    asked.tensorflow.append(pin_of(found))
    kind = f"{found.name} {found.build} {' '.join(found.extras)}"
    if re.search("gpu|cuda", kind):
        asked.gpu.append(found.line)
    elif re.search("cpu|mkl|eigen", kind):
        asked.cpu.append(found.line)
    if found.conda:
        asked.from_conda.append(found)


def _replace_conda_build(asked: Asked, remarks: Remarks, *, exported: bool) -> None:
    for found in asked.from_conda[:1]:
        remarks.notes.append(
            f"TensorFlow's official wheel is installed for {found.line}: envkit knows which CUDA "
            "and which GPUs each wheel needs"
        )
    for found in asked.from_conda:
        if found.channel not in ("", "conda-forge"):
            remarks.warnings.append(
                f"TensorFlow comes from its official wheel, not from the channel {found.channel}"
            )
    kept, moved, freed = [], [], []
    for found in asked.rest:
        if found.conda and exported and asked.from_conda and _ITS_NEEDS.fullmatch(found.name):
            freed.append(found.name)
        elif found.conda and _COMPANIONS.fullmatch(found.name):
            moved.append(found.name)
            kept.append(_from_pypi(found))
        else:
            kept.append(found)
    asked.rest = kept
    if moved:
        remarks.notes.append(f"From PyPI too, to match TensorFlow's wheel: {listed(moved)}")
    if freed:
        remarks.notes.append(f"Left for TensorFlow's wheel to choose: {listed(freed)}")


def _from_pypi(found: Dependency) -> Dependency:
    """pip has no way to write conda's `2.9|2.10`, so the range that spans them is taken."""
    name, alternatives = found.name.removesuffix("-gpu"), as_pep440(found.version) or [""]
    version = alternatives[0]
    if len(alternatives) > 1:
        named = sorted(re.findall(r"\d+(?:\.\d+)*", found.version), key=numbers)
        *first, last = numbers(named[-1])
        limits = {f"<{named[0]}": f">={named[0]}"}
        above = ".".join(map(str, [*first, last + 1]))
        limits[f">={above}"] = f"<{above}"
        pin = Pin(tuple(alternatives), found.line)
        version = ",".join(limit for beyond, limit in limits.items() if not pin.meets(beyond))
    return replace(
        found, name=name, conda=False, spec=name + version, version=version, build="", channel=""
    )


def _with_implied(
    asked: Asked, python: list[Pin], implied: Sequence[Implied], remarks: Remarks
) -> tuple[list[Pin], list[Pin]]:
    """What an application merely prefers gives way to what the file says."""
    pins = distinct(asked.tensorflow, "TensorFlow")
    for need in sorted(implied, key=lambda need: (not need.firm, need.name != "python")):
        if need.name == "python" and pythons_for([*python, need.pin]):
            python = distinct([*python, need.pin], "Python")
        elif need.name == "cudatoolkit" and not asked.cuda + asked.cpu:
            asked.cuda.append(need.pin)
        elif TENSORFLOW.fullmatch(need.name):
            if need.firm or not pins or _possible(python, [*pins, need.pin]):
                before, pins = pins, distinct([*pins, need.pin], "TensorFlow")
                if not asked.tensorflow or releases_for(pins) != releases_for(before):
                    remarks.notes.append(f"TensorFlow is asked for by {need.pin}")
            if need.name.endswith("-gpu") or "and-cuda" in need.extras:
                asked.gpu.append(need.pin.line)
    return python, pins


def _possible(python: Sequence[Pin], pins: Sequence[Pin]) -> bool:
    agree = all(any(map(pin.meets, pins[-1].alternatives)) for pin in pins)
    return agree and any(pythons_for(python, release.python) for release in releases_for(pins))


def _device(asked: Asked, platform: str, remarks: Remarks) -> tuple[str, Advice]:
    toolkit = [pin.line for pin in asked.cuda + asked.cudnn]
    only_cpu = [line for line in asked.cpu if "tensorflow-cpu" in line.text.lower()]
    if asked.gpu and only_cpu:
        both = [Pin((), asked.gpu[0]), Pin((), only_cpu[0])]
        cause = "TensorFlow's GPU and CPU builds overwrite each other"
        raise contradiction(both, cause, "remove one of them")
    if toolkit and not asked.gpu and (asked.cpu or not platform_named(platform).system.has_cuda):
        why = asked.cpu[0] if asked.cpu else "macOS"
        remarks.warnings.append(f"{toolkit[0]} is left out, since {why} has no use for CUDA")
        return "cpu", Advice()
    if lines := [*dict.fromkeys(asked.gpu + toolkit)]:
        remarks.notes.append(f"The GPU build is asked for by {lines[0]}")
        names = " and ".join(map(str, lines[:3]))
        return "gpu", Advice(on_cpu=f"for the CPU, ask for tensorflow-cpu in place of {names}")
    if asked.cpu:
        remarks.notes.append(f"The CPU build is asked for by {asked.cpu[0]}")
        return "cpu", Advice()
    remarks.notes.append("For the GPU build on any machine, ask for tensorflow-gpu")
    return "auto", Advice()


def _for_another_build(
    pins: CudaPins, releases: Sequence[Release], asked: Asked, exported: bool
) -> bool:
    """Whether the pins are right for conda's build of TensorFlow, or for another package."""
    if any(found.name in _USE_CUDA_TOO for found in asked.rest) and not asked.gpu:
        return True
    if asked.from_conda and exported:
        return True
    close = any(not pins.against(release, any_minor=True) for release in releases)
    return close and any("cuda" in found.build for found in asked.from_conda)


def _cuda_limits(
    pins: CudaPins, releases: Sequence[Release], platform: str, remarks: Remarks
) -> StackLimits:
    added = ["CUDA"] * (not pins.cuda) + ["cuDNN"] * (not pins.cudnn) + ["ptxas", "libdevice"]
    remarks.notes.append(f"Added to the file's packages: {', '.join(added)} and activation hooks")
    toolkits = allowed_toolkits(pins, releases, platform)
    if not pins.all or not toolkits:
        return StackLimits()
    toolkit = toolkits[-1]
    admitted = zip((pins.cuda, pins.cudnn), pins.admit(toolkit), strict=True)
    if missed := [pin for group, met in admitted if not met for pin in group]:
        remarks.warnings.append(
            f"CUDA {toolkit.cuda} with cuDNN {toolkit.cudnn} stands in for {lines_of(missed)}: it "
            f"is the nearest set that envkit has for {platform}, and this TensorFlow runs on it"
        )
    if len(toolkits) == 1:
        return StackLimits(cuda=values.specifier(toolkit.cuda))
    return StackLimits(
        cuda=specifier_of(pins.cuda, toolkit.cuda), cudnn=specifier_of(pins.cudnn, toolkit.cudnn)
    )


@dataclass(frozen=True)
class CudaPins:
    cuda: Sequence[Pin]
    cudnn: Sequence[Pin]

    @property
    def all(self) -> list[Pin]:
        return [*self.cuda, *self.cudnn]

    def against(self, release: Release, *, any_minor: bool = False) -> list[Pin]:
        """Those that rule out every CUDA or cuDNN on which the release runs."""
        cuda, cudnn = _from(release.cuda, any_minor), _from(release.cudnn, any_minor)
        if release.newest_cuda and not any_minor:
            cuda = f"=={release.newest_cuda}.*"
        return [
            *(pin for pin in self.cuda if not pin.meets(cuda)),
            *(pin for pin in self.cudnn if not pin.meets(cudnn)),
        ]

    def admit(self, toolkit: Toolkit) -> tuple[bool, bool]:
        cuda, cudnn = f"=={toolkit.cuda}.*", f"=={toolkit.cudnn}.*"
        return all_meet(self.cuda, cuda), all_meet(self.cudnn, cudnn)


def mismatch(
    pins: CudaPins, releases: Sequence[Release], others: Sequence[Pin], pythons: Sequence[str]
) -> NoStackError:
    """`others` are the pins that leave only these releases."""
    release = min(releases, key=lambda r: len(pins.against(r)))
    wrong = pins.against(release)
    fitting = [r for r in releases_for(()) if not pins.against(r)]
    toolkit = toolkits_for(TENSORFLOW_RECORD, release)[-1]
    needs = f"CUDA {_in_words(release.cuda, release.newest_cuda)}"
    change = f"ask for CUDA {toolkit.cuda} and cuDNN {toolkit.cudnn}"
    other = f"ask for {span(TENSORFLOW_RECORD, fitting)}" if fitting else ""
    if fitting and not any(set(r.python) & set(pythons) for r in fitting):
        other += f", with python={fitting[0].python[-1]}"
    cause = f"TensorFlow {release.series} needs {needs}, and cuDNN {_in_words(release.cudnn)}"
    oldest = releases_for(())[-1]
    if pins.cuda and not all_meet(pins.cuda, f">={oldest.cuda}"):
        cause += (
            f"\na CUDA before {oldest.cuda} goes with a TensorFlow before {oldest.series}, "
            "which envkit does not support"
        )
    return contradiction(
        [*others, *(wrong if others else pins.all)],
        cause,
        f"remove {lines_of(wrong)}: envkit adds what fits",
        change,
        other,
    )


def allowed_toolkits(pins: CudaPins, releases: Sequence[Release], platform: str) -> list[Toolkit]:
    """Those that the pins allow, or else the one that is nearest to them."""
    runnable = (
        t for r in releases if platform in r.gpu for t in toolkits_for(TENSORFLOW_RECORD, r)
    )
    offered = {toolkit.cuda: toolkit for toolkit in runnable if platform in toolkit.packages}
    oldest_first = sorted(offered.values(), key=lambda toolkit: numbers(toolkit.cuda))
    if exact := [toolkit for toolkit in oldest_first if all(pins.admit(toolkit))]:
        return exact

    def distance(toolkit: Toolkit) -> tuple[bool, bool, bool, int]:
        # Within a major version, a newer library stands in for an older one.
        (major, minor), (dnn_major, dnn_minor) = numbers(toolkit.cuda), numbers(toolkit.cudnn)
        older = not all_meet(pins.cuda, f"<{major}.{minor + 1}")
        older_dnn = not all_meet(pins.cudnn, f"<{dnn_major}.{dnn_minor + 1}")
        place = oldest_first.index(toolkit)
        return not pins.admit(toolkit)[0], older, older_dnn, -place if older or older_dnn else place

    return sorted(oldest_first, key=distance)[:1]


def _from(version: str, any_minor: bool) -> str:
    major = numbers(version)[0]
    return f">={major if any_minor else version},<{major + 1}"


def _in_words(version: str, newest: str | None = None) -> str:
    return version if newest == version else f"{version} or a later {numbers(version)[0]}.x"
