"""The typed value of each step of the probe. Stored reports hold these, under the same names."""

from __future__ import annotations

from msgspec import Struct


class Python(Struct, frozen=True):
    version: str
    prefix: str
    owned: bool
    """Here and below: it lies inside the environment, once every link is followed."""
    hooked: bool
    has_numpy: bool = True

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])


class NvidiaWheel(Struct, frozen=True):
    """One of NVIDIA's wheels that a framework's own wheel asks for."""

    name: str
    wanted: str
    version: str | None
    """As installed."""
    lost: tuple[str, ...] = ()
    """Its libraries that are gone, or are no longer its own."""
    overwritten_by: str = ""


class Build(Struct, frozen=True):
    """What a framework was built against, read without importing it."""

    version: str
    package: str
    cuda_build: bool
    cuda: str | None
    cudnn: str | None
    libraries: tuple[str, ...] = ()
    origin: str = ""
    """For a build that is known not to be PyPI's: 'conda', or a label such as 'cu126'."""
    brings_cuda: bool = False
    """CUDA came with it, so it is meant for a GPU wherever it is installed."""
    operations_from: str = ""
    """The oldest release that the probe's operations run on, if it is older than the tables."""
    operations_lack: str = ""
    """A package other than NumPy that the probe's operations need, and that is not installed."""
    wheels: tuple[NvidiaWheel, ...] = ()
    mkl: str = ""
    """The range of MKL that conda's build asks for."""


class Imported(Struct, frozen=True):
    """What a framework says of itself."""

    version: str
    file: str
    owned: bool
    cuda_build: bool | None
    build: dict[str, str]
    compiler: str = "unknown"
    xla: bool | None = None
    onednn: bool | None = None
    kept_off_gpu_by: str = ""
    """A variable with which the user has told this framework to leave the GPU alone."""


class XlaFlags(Struct, frozen=True):
    value: str
    read: tuple[str, ...]
    ignored: str
    fatal: bool


class Libdevice(Struct, frozen=True):
    path: str | None
    owned: bool
    defect: str | None
    searched: tuple[str, ...]
    unseen: tuple[str, ...]
    """Copies in the environment at which XLA never looks."""


class Ptxas(Struct, frozen=True):
    path: str | None
    version: str | None
    banner: str = ""
    tool: str = ""
    """Set when a library does the work of ptxas."""
    owned: bool = False
    errors: dict[str, str | None] = {}
    """For each compute capability, why no kernel came out."""
    refused: tuple[Ptxas, ...] = ()
    """Those that XLA passed over."""


class Xla(Struct, frozen=True):
    flags: XlaFlags
    data_dir: str | None
    data_dir_owned: bool
    libdevice: Libdevice
    ptxas: Ptxas
    data_dir_from: str = "XLA_FLAGS"
    misread_temp: str = ""
    """The temporary folder, if XLA cannot read its name."""


class Library(Struct, frozen=True):
    stem: str
    error: str | None = None
    path: str = ""
    owned: bool = False
    version: str | None = None
    for_cuda: str | None = None
    mixed: bool = False
    """This part of cuDNN comes from another release than the parts that it needs."""


class Libraries(Struct, frozen=True):
    found: dict[str, Library]
    driver: Library
    need_the_driver: tuple[str, ...] = ()
    driver_refusal: str = ""
    """What the driver answered, if it would not start in the framework's process."""

    def version_of(self, stem: str) -> str | None:
        return next((each.version for each in self.found.values() if each.stem == stem), None)


class LibraryFile(Struct, frozen=True):
    found: str | None
    """Where the loader would find it."""
    inside: str | None
    """Where it lies in the environment."""
    version: str | None = None


class KernelSupport(Struct, frozen=True):
    """How many of a framework's modules serve one compute capability, and in which form."""

    native: int
    ptx: int
    cache_bytes: int
    ptx_version: tuple[int, int]


class KernelCache(Struct, frozen=True):
    """The values of CUDA_CACHE_MAXSIZE and CUDA_CACHE_DISABLE."""

    maxsize: str | None
    disable: str | None


class Kernels(Struct, frozen=True):
    modules: int
    targets: dict[str, KernelSupport]
    cache: KernelCache


class Device(Struct, frozen=True):
    name: str
    capability: str


class Trial(Struct, frozen=True):
    device: str
    operation: str
    problem: str | None
    misplaced: bool = False
    """It ran on another device."""


class RehearsedOperation(Struct, frozen=True):
    name: str
    error: str | None
    modules: tuple[str, ...] = ()
    """What it sent to the stand-in driver: a cubin that was just assembled, ptx, or a fatbin."""


class Rehearsed(Struct, frozen=True):
    operations: tuple[RehearsedOperation, ...]
    outside: tuple[str, ...] = ()
    """The compilers that it took from outside the environment."""


class OnednnSetting(Struct, frozen=True):
    variable: str | None


class Distribution(Struct, frozen=True):
    name: str
    version: str
    source: str
    """environment, base, user site, PYTHONPATH or elsewhere."""
    conda: str = ""
    """The conda package that installed it."""
    local: str = ""
    """Set if it came from a file or a URL; 'folder' for a project on this machine."""
    folder: str = ""
    wants: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    """Those that uv or pipx installed a tool with."""
    likely_extras: tuple[str, ...] = ()
    """Those of an application whose packages are all installed."""
    module: str = ""
    """What it is imported as, where that is not its name. '-' if it has no module."""


class CondaPackage(Struct, frozen=True):
    name: str
    version: str
    build: str
    channel: str
    wants: tuple[str, ...]
    records: tuple[str, ...]
    """The names of its dist-info and egg-info folders."""


class Installed(Struct, frozen=True):
    python: tuple[Distribution, ...]
    """In the order in which Python finds them."""
    conda: tuple[CondaPackage, ...]
    all_wants: bool = False
    """Older reports hold only the requirements on five packages, and pasted lists hold none."""
    tool: str = ""
    """The package that uv or pipx made the environment for."""
    overridden: tuple[str, ...] = ()
    """The packages for which uv was told to ignore what others ask."""
    locked: tuple[tuple[str, str], ...] = ()
    """The names and versions of the Python packages that envkit installed."""

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.python} | {each.name for each in self.conda}

    @property
    def in_use(self) -> dict[str, Distribution]:
        """The copy of each that Python would import."""
        return {each.name: each for each in reversed(self.python)}


class Libstdcxx(Struct, frozen=True):
    first: str | None
    """The copy on the library path."""
    has: int | None
    own: int | None
    """The last GLIBCXX_3.4 version of that copy, and of the environment's own."""


class Loader(Struct, frozen=True):
    conda_lib: tuple[str, ...]
    disturbed: tuple[str, ...]
    stubs: tuple[str, ...]
    libstdcxx: Libstdcxx
    openmp: tuple[str, ...]


class Windows(Struct, frozen=True):
    missing_dlls: tuple[str, ...]
    long_paths: bool
    site: int
    longest: int
    unfinished: bool


class Damage(Struct, frozen=True):
    count: int
    files: tuple[str, ...]
    fatal: bool


class Integrity(Struct, frozen=True):
    checked: int
    damaged: dict[str, Damage]
    """By package: pip's as name==version, and conda's as name=version."""


class CommandRun(Struct, frozen=True):
    command: tuple[str, ...]
    code: int
    output: str


class StartCommand(Struct, frozen=True):
    name: str
    path: str | None
    relative: bool = False
    borrowed: bool = False


class Answer(Struct, frozen=True):
    """What a check of the recipe's script returned."""

    summary: str = "it passed"
    evidence: tuple[str, ...] = ()
    not_proved: str = ""
    fault: str = ""
    """Set for a warning."""
    fix: str = ""


class Timing(Struct, frozen=True):
    frames_per_second: float
    at_best: float
    cores: int | None
    batch: int
    device: str
    device_is_certain: bool = True
