"""Which steps an environment gets, in order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from envkit.errors import InputError
from envkit.probe.frameworks import SCRIPTS
from envkit.recipe.model import FRAMEWORKS, Smoke
from envkit.recipe.table import suggest
from envkit.stack.frameworks import Framework

SECTIONS = {
    "files": "hash every package's files (doctor and report alone)",
    "toolchain": "read libdevice through, and count the framework's kernels",
    "tensorflow": "import the framework (TensorFlow, JAX or PyTorch) and load the CUDA libraries",
    "compute": "run operations on the CPU and on each GPU",
    "application": "import and run the application",
    "unactivated": "start Python with no activation",
}
"""The slow parts, each of which can be switched off."""


def parse_sections(words: Iterable[str]) -> tuple[str, ...]:
    named = [words] if isinstance(words, str) else words
    found = [name.strip().lower() for word in named for name in word.split(",")]
    found = ["tensorflow" if name in (*FRAMEWORKS, "framework") else name for name in found]
    for name in found:
        if name not in SECTIONS:
            advice = suggest(name, SECTIONS)
            raise InputError(f"there is no section called {name!r}", fault="bad_usage", next=advice)
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class Step:
    name: str
    function: str
    """In the `inside` package, as module.function."""
    doing: str = ""
    needs: tuple[str, ...] = ("python",)
    section: str = ""
    setup: bool = False
    """Repeated when the probe starts again after a crash."""

    @property
    def slow(self) -> bool:
        """Whether a healthy environment may take many minutes over it."""
        return self.section == "files" or any(need in FRAMEWORKS for need in self.needs)


PYTHON = Step("python", "interpreter.python", "Starting Python", ())
BUILD = Step("build", "tf_build.build")
_STARTUP = Step("startup", "interpreter.startup")
COMMANDS = Step("commands", "interpreter.commands", "Running the commands", section="application")
OUTSIDE = Step("outside", "freshness.outside")
BYTECODE = Step("bytecode", "freshness.bytecode")
# These start TensorFlow's devices, so they come after the step that sets the GPUs up.
_ONEDNN = (
    Step("sleap_onednn", "tf_onednn.sleap_setting"),
    Step("onednn", "tf_onednn.in_use", "", ("python", "tensorflow"), "tensorflow"),
    Step("empty_batch", "tf_onednn.empty_batch", "", ("python", "tensorflow"), "compute"),
)


def activated_steps(
    framework: Framework | None, *, gpu: bool, smoke: Smoke, ours: bool
) -> list[Step]:
    steps = [PYTHON, *(_loading(framework, gpu=gpu) if framework else ())]
    steps += [_STARTUP, Step("start", "interpreter.start")] * ours
    steps += _computing(framework, gpu=gpu) if framework else []
    app = "application"
    wanted = [
        (
            smoke.imports,
            Step("imports", "interpreter.imports", "Importing the application", section=app),
        ),
        (smoke.commands, COMMANDS),
    ]
    steps += [step for applies, step in wanted if applies]
    return steps + (_workload(framework, smoke.workload) if framework else [])


def unactivated_steps(framework: Framework, *, gpu: bool) -> list[Step]:
    loading = _loading(framework, gpu=True) if gpu else []
    return [PYTHON, *(step for step in loading if step.name != "kernels"), _STARTUP]


def _loading(framework: Framework, *, gpu: bool) -> list[Step]:
    name, scripts = framework.name, SCRIPTS[framework.name]
    start, importing = f"{scripts.prefix}_setup.start", f"Importing {framework.title}"
    libraries, loading = "cuda_libraries.libraries", "Loading the CUDA libraries"
    wanted = [
        (True, Step(scripts.build_step, f"{scripts.prefix}_build.build")),
        (gpu and framework.xla, Step("xla", "xla.search", "Checking libdevice and ptxas")),
        (gpu, Step("kernels", "fat_binaries.kernels", section="toolchain")),
        (True, Step(name, start, importing, section="tensorflow", setup=True)),
        (gpu, Step("libraries", libraries, loading, ("python", name), "tensorflow")),
    ]
    return [step for applies, step in wanted if applies]


def _computing(framework: Framework, *, gpu: bool) -> list[Step]:
    imported = ("python", framework.name)

    def compute(name: str, doing: str = "") -> Step:
        needs = (*imported, "devices") if name.endswith("_gpu") else imported
        return Step(name, f"compute.{name}", doing, needs, "compute")

    devices = f"{SCRIPTS[framework.name].prefix}_setup.devices"
    wanted = [
        (gpu, Step("devices", devices, "Looking for GPUs", imported, "tensorflow", True)),
        *((framework.name == "tensorflow", step) for step in _ONEDNN),
        (True, compute("math_cpu", "Running kernels")),
        (framework.xla, compute("jit_cpu")),
        *((gpu, compute(name)) for name in ("jit_gpu", "cublas_gpu", "cudnn_gpu")),
        (True, compute("channels_first")),
    ]
    return [step for applies, step in wanted if applies]


def _workload(framework: Framework, workload: str) -> list[Step]:
    script, imported = SCRIPTS[framework.name].workloads.get(workload), ("python", framework.name)
    if not script:
        return []
    parts = [
        ("inference", "Running a model", imported),
        ("throughput", "Timing it", (*imported, "inference")),
    ]
    if workload != "convnet":
        parts += [
            ("video", "Decoding a video", imported),
            ("gui", "Opening the main window", imported),
        ]
    return [
        Step(name, f"{script}.{name}", doing, needs, "application") for name, doing, needs in parts
    ]


VARIABLES = Step("variables", "surroundings.variables")
SURVEY = [
    PYTHON,
    BUILD,
    Step("packages", "packages.packages"),
    VARIABLES,
    Step("hooks", "surroundings.hooks"),
    Step("loader", "surroundings.loader"),
]
"""The start of a diagnosis. It imports nothing, and tells which other steps apply."""
WINDOWS = Step("windows", "windows.system")
LIBRARY_FILES = Step("library_files", "surroundings.library_files")
FILES = Step("files", "integrity.files", "Checking the packages' files", section="files")
QT = Step("qt", "modules.qt", "Starting Qt", section="application")


def import_step(module: str) -> Step:
    return Step(f"import {module}", "modules.load", f"Importing {module}", section="application")
