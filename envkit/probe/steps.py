"""Every step of the probe, with the type of its value, and which of them an environment gets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Dict, Generic, List, Optional, Tuple, TypeVar

from envkit.errors import bad_usage
from envkit.frameworks.model import Framework, frameworks
from envkit.probe import records
from envkit.probe.location import Location
from envkit.recipe.model import Smoke
from envkit.recipe.table import suggest

T = TypeVar("T", covariant=True)
Steps = List["Step[Any]"]

# Stored reports and JSON call the section this, whichever framework it imports.
_IMPORT, _APPLICATION = "tensorflow", "application"
SECTIONS = {
    "files": "look for damaged package files (only doctor and report)",
    "toolchain": "inspect the GPU compiler's library and the built-in GPU code",
    _IMPORT: "import TensorFlow, PyTorch or JAX, and load CUDA",
    "compute": "run test calculations on the CPU and on each GPU",
    _APPLICATION: "import and run the application",
    "rehearsal": "compile code for a GPU, on a machine that has none",
    "unactivated": "start Python without activation, as an IDE or Jupyter does",
}
"""The slow parts, each of which can be switched off."""


def section_title(name: str) -> str:
    """What help and messages call the section."""
    return "framework" if name == _IMPORT else name


def parse_sections(words: Iterable[str]) -> tuple[str, ...]:
    named = [words] if isinstance(words, str) else words
    found = [name.strip().lower() for word in named for name in word.split(",")]
    found = [_IMPORT if name in (*frameworks(), section_title(_IMPORT)) else name for name in found]
    for name in found:
        if name not in SECTIONS:
            advice = suggest(name, [*map(section_title, SECTIONS)])
            raise bad_usage(f"there is no section called {name!r}", advice)
    return tuple(dict.fromkeys(found))


def sections_off(quick: bool, skip: Iterable[str]) -> tuple[str, ...]:
    return parse_sections([*SECTIONS, *skip] if quick else skip)


@dataclass(frozen=True)
class Step(Generic[T]):
    name: str
    kind: type[T]
    function: str = ""
    """As module.function, in inside/ or, after `framework.`, in the framework's folder. With none,
    envkit finds the value itself."""
    doing: str = ""
    section: str = ""
    needs: tuple[str, ...] = ("python",)
    setup: bool = False
    """Repeated when the probe starts again after a crash."""
    slow: bool = False
    """A healthy environment may take many minutes over it."""
    loads: bool = False
    """It imports large packages, whose objects all stay until the probe ends."""

    def after(self, *steps: Step[Any]) -> Step[T]:
        return replace(self, needs=(*self.needs, *(step.name for step in steps)), slow=True)


_Texts = Tuple[str, ...]
_Table = Dict[str, str]
_Trials = Tuple[records.Trial, ...]
_Devices = Tuple[records.Device, ...]
_Runs = Tuple[records.CommandRun, ...]

PYTHON = Step("python", records.Python, "interpreter.python", "Starting Python", needs=())
STARTUP = Step("startup", _Texts, "interpreter.startup")
START = Step("start", records.StartCommand, "interpreter.start")
XLA = Step("xla", records.Xla, "xla.search", "Checking the GPU compiler")
KERNELS = Step("kernels", records.Kernels, "fat_binaries.kernels", section="toolchain")
LIBRARIES = Step(
    "libraries",
    records.Libraries,
    "cuda_libraries.libraries",
    "Loading the CUDA libraries",
    _IMPORT,
)
DEVICES = Step(
    "devices",
    _Devices,
    "framework.installed.devices",
    "Looking for GPUs",
    _IMPORT,
    setup=True,
)
SLEAP_ONEDNN = Step("sleap_onednn", records.OnednnSetting, "framework.onednn.sleap_setting")
ONEDNN = Step("onednn", bool, "framework.onednn.in_use", section=_IMPORT)
EMPTY_BATCH = Step("empty_batch", bool, "framework.onednn.empty_batch", section="compute")
MATH_CPU = Step("math_cpu", _Trials, "compute.math_cpu", "Running test calculations", "compute")
JIT_CPU, JIT_GPU, CUBLAS_GPU, CUDNN_GPU, CHANNELS_FIRST = (
    Step(name, _Trials, f"compute.{name}", section="compute")
    for name in ("jit_cpu", "jit_gpu", "cublas_gpu", "cudnn_gpu", "channels_first")
)
IMPORTS = Step(
    "imports",
    Dict[str, Optional[str]],
    "interpreter.imports",
    "Importing the application",
    _APPLICATION,
    loads=True,
)
COMMANDS = Step(
    "commands",
    _Runs,
    "script.commands",
    "Running the commands",
    _APPLICATION,
)
SCRIPT = Step(
    "script", _Texts, "script.load", "Loading the recipe's tests", _APPLICATION, setup=True
)
THROUGHPUT = Step(
    "throughput", records.Timing, "script.throughput", "Measuring the speed", _APPLICATION
)
REHEARSAL = Step(
    "rehearsal",
    bool,
    "rehearsal.prepare",
    "Compiling for a GPU",
    "rehearsal",
    setup=True,
    loads=True,
)
ULIMITS = Step("ulimits", Dict[str, int])

# For a later `create`, which asks whether anything has changed.
OUTSIDE = Step("outside", _Texts, "freshness.outside")
BYTECODE = Step("bytecode", _Texts, "freshness.bytecode")

# For a diagnosis alone.
PACKAGES = Step("packages", records.Installed, "packages.packages")
VARIABLES = Step("variables", _Table, "surroundings.variables")
HOOKS = Step("hooks", _Table, "surroundings.hooks")
LOADER = Step("loader", records.Loader, "surroundings.loader")
WINDOWS = Step("windows", records.Windows, "windows.system")
LIBRARY_FILES = Step("library_files", Dict[str, records.LibraryFile], "surroundings.library_files")
FILES = Step(
    "files",
    records.Integrity,
    "integrity.files",
    "Checking the packages' files",
    "files",
    slow=True,
)
QT = Step("qt", str, "interpreter.qt", "Starting Qt", _APPLICATION)
LOCATION = Step("location", Location)
BEFORE = Step("before", _Table)
"""The variables before activation."""
MARKED = Step("marked", bool)
"""Whether a flag that is in XLA_FLAGS before activation is still there after it."""
JOURNAL = Step("journal", str)
"""The repair that was interrupted."""

SHARED = (PYTHON, LOCATION, ULIMITS, PACKAGES, VARIABLES, HOOKS, BEFORE)
"""These describe the environment, and serve the checks of each of its frameworks."""


def build_of(framework: str) -> Step[records.Build]:
    return Step(f"{framework}_build", records.Build, f"frameworks.{framework}.installed.build")


def start_of(framework: Framework) -> Step[records.Imported]:
    doing = f"Importing {framework.title}"
    return Step(
        framework.name,
        records.Imported,
        "framework.installed.start",
        doing,
        _IMPORT,
        setup=True,
        loads=True,
    )


def import_of(module: str) -> Step[_Texts]:
    """Its value is the warnings that the import gave."""
    return Step(f"import {module}", _Texts, "interpreter.load", f"Importing {module}", _APPLICATION)


def check_of(name: str) -> Step[records.Answer]:
    """The function check_NAME of the recipe's script."""
    return Step(f"check {name}", records.Answer, "script.check", f"Checking {name}", _APPLICATION)


def rehearsal_of(part_and_capability: str) -> Step[records.Rehearsed]:
    """As in 'xla 8.6'. The parts are functions in the framework's rehearsal.py."""
    name = f"rehearse {part_and_capability}"
    return Step(name, records.Rehearsed, "rehearsal.rehearse", section="rehearsal").after(REHEARSAL)


def step_named(name: str) -> Step[Any] | None:
    rest = name.partition(" ")[2]
    known = [step for step in globals().values() if isinstance(step, Step)]
    known += [step for f in frameworks().values() for step in (build_of(f.name), start_of(f))]
    known += [import_of(rest), check_of(rest), rehearsal_of(rest)]
    return next((step for step in known if step.name == name), None)


def loading(framework: Framework, *, toolchain: bool) -> Steps:
    """With `toolchain`, the compiler, the kernels and the CUDA libraries are looked at too."""
    start = start_of(framework)
    return _those(
        (True, build_of(framework.name)),
        (toolchain and framework.xla, XLA),
        (toolchain, KERNELS),
        (True, start),
        (toolchain, LIBRARIES.after(start)),
    )


def computing(framework: Framework, *, gpu: bool) -> Steps:
    start, onednn = start_of(framework), (framework.folder / "onednn.py").exists()
    return _those(
        (gpu, DEVICES.after(start)),  # It sets the GPUs up, so it comes before any that uses one.
        (onednn, SLEAP_ONEDNN),
        (onednn, ONEDNN.after(start)),
        (onednn, EMPTY_BATCH.after(start)),
        (True, MATH_CPU.after(start)),
        (framework.xla, JIT_CPU.after(start)),
        *((gpu, step.after(start, DEVICES)) for step in (JIT_GPU, CUBLAS_GPU, CUDNN_GPU)),
        (True, CHANNELS_FIRST.after(start)),
    )


def application(
    framework: Framework | None, smoke: Smoke, functions: Sequence[str] | None
) -> Steps:
    """`functions` are those of the smoke script, in its order; None if there is no script."""
    found = _those((smoke.imports, IMPORTS), (smoke.commands, COMMANDS))
    if functions is None:
        return found
    first = [start_of(framework)] if framework else []
    checks: Steps = []
    for name in functions:
        step = THROUGHPUT if name == "workload" else check_of(name[len("check_") :])
        checks.append(step.after(*first, SCRIPT))
    return [*found, SCRIPT.after(*first), *checks]


def _those(*wanted: tuple[object, Step[Any]]) -> Steps:
    return [step for applies, step in wanted if applies]
