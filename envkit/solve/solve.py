"""Solve a request: conda first, then PyPI around what conda installs."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.version import Version

from envkit.errors import NoStackError
from envkit.machine.platforms import platform_named
from envkit.net.indexes import Indexes, read_indexes
from envkit.progress import Progress
from envkit.recipe.model import Packages
from envkit.recipe.pins import requirement_name
from envkit.solve.lock import CondaFile, Lock, PypiFile
from envkit.solve.own_index import indexes_for
from envkit.solve.solve_conda import solve_conda
from envkit.solve.solve_direct import pin_direct
from envkit.solve.solve_pypi import OPENCVS, Clash, PypiSolve
from envkit.solve.uv_solver import UvSolver
from envkit.stack.plan import Request
from envkit.system import files

# Where the machine's is not known: RHEL 8's, the oldest still common on clusters.
ASSUMED_GLIBC = "2.28"
_ROUNDS = 4


def solve(
    request: Request,
    glibc: str | None,
    progress: Progress,
    *,
    keep: Lock | None = None,
    update: Collection[str] = (),
    conda_is_settled: bool = False,
) -> Lock:
    """What is in `keep` moves only where it must, apart from the packages named in `update`.

    `conda_is_settled` says that the conda half of `keep` already answers the request.
    """
    glibc = (glibc or ASSUMED_GLIBC) if platform_named(request.platform).system.has_glibc else None
    keep = keep or Lock(request.platform, "", glibc, (), ())
    conda = keep.conda
    if not conda_is_settled:
        progress.step("Choosing the versions of the conda packages")
        conda = solve_conda(request, glibc, keep.conda, update)
    lock = Lock(request.platform, request.digest, glibc, conda, ())
    if not request.packages.pypi and not request.packages.direct:
        return lock
    progress.step("Choosing the versions of the PyPI packages")
    with files.scratch_folder() as folder:
        solver = _solver_for(lock, indexes_for(request.packages, folder))
        return _with_pypi(lock, request, solver, keep, update, progress)


def _with_pypi(
    lock: Lock,
    request: Request,
    solver: UvSolver,
    keep: Lock,
    update: Collection[str],
    progress: Progress,
) -> Lock:
    conda, glibc = lock.conda, lock.glibc
    direct = pin_direct(request.packages.direct, solver, keep.direct, update)
    projects = tuple(pin.project for pin in direct)
    pypi = PypiSolve(request.packages, solver, {}, direct, keep.pypi)
    limits: list[str] = []
    clashes: list[Clash] = []
    while True:
        # A direct project replaces conda's package of its name as it does PyPI's.
        left = tuple(f for f in conda if not any(p.name in f.provides for p in projects))
        solver = replace(solver, python=_python(conda))
        pypi = replace(pypi, solver=solver, fixed=_provided(left))
        try:
            return replace(lock, conda=left, pypi=pypi.solve(update), direct=projects)
        except Clash as clash:
            clashes.append(clash)
        try:
            more = _limits_for_conda(pypi, clashes[-1], left) if len(clashes) <= _ROUNDS else []
            if more:
                progress.step(f"Choosing again, since PyPI's packages need {', '.join(more)}")
                conda = solve_conda(request, glibc, conda if keep.conda else (), (), limits + more)
                limits += more
                continue
        except NoStackError as error:
            if error.fault != "unsolvable":  # Such as a package that cannot be built.
                raise
        raise clashes[0]


def add_conda(lock: Lock, request: Request, progress: Progress) -> Lock:
    """Solve a request's conda half from a lock's, where no package of PyPI's changes its version.

    One that a new conda package needs is taken from conda from then on.
    """
    progress.step("Choosing the versions of the conda packages")
    wheels, taken = {f.name: f.version for f in lock.pip_packages}, {f.name for f in lock.conda}
    same = [
        f"{n} =={v}" for n, v in wheels.items() if n not in taken and re.fullmatch(r"[\d.]+", v)
    ]
    conda = solve_conda(request, lock.glibc, lock.conda, (), same)
    provided = _provided([file for file in conda if file.name not in taken])
    kept = {file.filename: file for file in lock.conda}
    twice = {name: version for name, version in provided.items() if name in wheels}
    if not twice.items() <= {(f.name, f.version) for f in lock.pypi}:
        raise NoStackError(f"conda has other versions of {', '.join(twice)}", fault="unsolvable")
    conda = tuple(kept.get(file.filename, file) for file in conda)
    return replace(lock, conda=conda, pypi=tuple(f for f in lock.pypi if f.name not in twice))


def add_pypi(lock: Lock, request: Request, progress: Progress) -> Lock:
    """Add a request's PyPI packages to a lock, moving nothing that is in it."""
    progress.step("Choosing the versions of the PyPI packages")
    fixed = _provided(lock.conda) | {f.name: f.version for f in lock.pip_packages}
    fixed |= {name: version for name, (version, _) in lock.present.items()}
    wants = {name: lines for name, (_, lines) in lock.present.items()}
    solver = _solver_for(lock, read_indexes(request.packages.pip_options))
    added = PypiSolve(request.packages, solver, fixed, wants=wants).solve()
    return replace(lock, pypi=tuple(sorted(lock.pypi + added, key=lambda file: file.name)))


def find_files(pins: Sequence[str], lock: Lock) -> tuple[PypiFile, ...]:
    """The files of these very releases that suit a lock's Python, without what they need."""
    packages, found = Packages(pypi=tuple(pins)), list[PypiFile]()
    with files.scratch_folder() as folder:
        solver = _solver_for(lock, indexes_for(packages, folder))
        # A solve takes only one of the OpenCVs.
        apart = [(pin,) for pin in pins if requirement_name(pin) in OPENCVS]
        for group in filter(None, [tuple(pin for pin in pins if (pin,) not in apart), *apart]):
            found += PypiSolve(Packages(pypi=group), solver, {}, options=("--no-deps",)).solve()
    return tuple(found)


def _solver_for(lock: Lock, indexes: Indexes) -> UvSolver:
    return UvSolver(lock.platform, _python(lock.conda), lock.glibc, indexes)


def _limits_for_conda(pypi: PypiSolve, clash: Clash, conda: Sequence[CondaFile]) -> list[str]:
    """conda chose without knowing PyPI's needs. Ask uv which versions it would have taken."""
    fixed = dict(pypi.fixed)
    while held := fixed.keys() & clash.held:
        fixed = {name: version for name, version in fixed.items() if name not in held}
        try:
            taken = {f.name: Version(f.version) for f in replace(pypi, fixed=fixed).solve()}
        except Clash as again:
            clash = again
            continue
        return [
            f"{file.name} {'<=' if taken[name] < Version(version) else '>'}"
            + (taken[name].public if taken[name] < Version(version) else file.version)
            for file in conda
            for name, version in file.provides.items()
            if name in taken and taken[name] != Version(version)
            if _is_in_the_way(pypi, fixed, name)
        ]
    return []


def _is_in_the_way(pypi: PypiSolve, others: dict[str, str], name: str) -> bool:
    """uv's explanation also mentions packages that are innocent, and those must not move."""
    if len(pypi.fixed) == len(others) + 1:
        return True
    try:
        replace(pypi, fixed=others | {name: pypi.fixed[name]}).solve()
    except Clash:
        return True
    return False


def _python(conda: Sequence[CondaFile]) -> str:
    return next(file.version for file in conda if file.name == "python")


def _provided(conda: Sequence[CondaFile]) -> dict[str, str]:
    return {name: version for file in conda for name, version in file.provides.items()}
