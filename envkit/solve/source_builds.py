"""Decide whether a package with no wheel can be taken as source, before anything is installed."""

from __future__ import annotations

import platform
import re
import shutil
import sys

from envkit.errors import NoStackError
from envkit.machine.host import host_platform
from envkit.net.uv import run_uv
from envkit.solve.lock import PypiFile
from envkit.solve.uv_solver import UvSolver
from envkit.system import files

_NO_COMPILER = "envkit-no-compiler"


def lacking_wheels(text: str) -> set[str]:
    """The packages that uv's explanation says it would have needed to build."""
    return set(re.findall(r"Wheels are required for `([\w.-]+)`", text))


def require_buildable(file: PypiFile, solver: UvSolver) -> None:
    """Build it once with no compiler. One that needs it passes only for a machine that has one."""
    no_compiler = dict.fromkeys(("CC", "CXX", "FC"), _NO_COMPILER)
    with files.scratch_folder() as folder:
        finished = run_uv(
            *["pip", "install", "--quiet", "--no-deps", "--target", "built"],
            *["--python", sys.executable, "--python-version", solver.python],
            *[f"--no-binary={file.name}", f"{file.name}=={file.version}"],
            *solver.indexes.uv_options(),
            cwd=folder,
            env=solver.indexes.uv_variables() | no_compiler,
        )
        compiled = any(path.suffix in (".so", ".pyd") for path in folder.rglob("*"))
    here = solver.platform == host_platform()
    if finished.code == 0 and (here or not compiled):
        return
    what = f"{file.name} {file.version}"
    if finished.code and not re.search(rf"{_NO_COMPILER}|Visual C\+\+", finished.errors):
        raise unbuildable(what, solver, finished.errors)
    if not (here and sys.platform != "win32" and shutil.which("cc")):
        raise NoStackError(
            f"{_no_wheel(what, solver)}, and building it takes a compiler",
            fault="needs_compiler",
            next="take it from conda, or ask for a version or a Python that has a wheel"
            "\nor, if every machine has a compiler, list it under from_source in a recipe",
        )


def unbuildable(what: str, solver: UvSolver, text: str) -> NoStackError:
    lines = [line for line in text.splitlines() if line.strip()]
    return NoStackError(
        f"{_no_wheel(what, solver)}, and its source does not build",
        fault="build_failed",
        cause="\n".join(lines if len(lines) < 16 else [*lines[:2], "...", *lines[-12:]]),
        tried=f"with envkit's own Python, {platform.python_version()}",
        next="take it from conda, or ask for a version or a Python that has a wheel",
    )


def _no_wheel(what: str, solver: UvSolver) -> str:
    return f"{what} has no wheel for Python {solver.python} on {solver.platform}"
