"""Know that a create has nothing to do: it was asked before, it passed, and nothing has changed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from envkit import __version__
from envkit.environment.additions import CACHED
from envkit.environment.contents import SMALL
from envkit.environment.record import Environment, record_if_readable, write_record
from envkit.environment.target import target_of
from envkit.errors import EnvkitError
from envkit.machine.model import Machine
from envkit.report import Report
from envkit.system import files, folders, limits, records
from envkit.system.layout import Layout
from envkit.workflows.locate import steady
from envkit.workflows.planning import Chosen
from envkit.workflows.solving import known_lock

VERSION = 2
"""Version 1 does not say what the checks used outside the prefix, so it never stands."""
# The variables that can change what a check finds.
_VARIABLES = re.compile(
    r"(XLA|TF|KERAS|JAX|TORCH|CUDA|CUDNN|NVIDIA|LD|QT|OMP|MKL|ENVKIT)_|PYTHON|PATH$|.*DISPLAY$"
)
# These change at each `verify`.
_FILES = {f"etc/envkit/{name}.json" for name in ("proof", "environment", "throughput", "checks")}
_MODULES = (".py", ".pyc", ".so", ".pyd")


def request_digest(
    chosen: Chosen, environment: Environment, machine: Machine, require_gpu: bool
) -> str | None:
    """A digest of all that decides a create's outcome. None if that cannot be known."""
    known = known_lock(chosen)
    # What a folder or a branch holds may have changed under the same name.
    if chosen.fresh or chosen.request.packages.direct or (known and known.direct):
        return None
    gpus = tuple(replace(gpu, free_memory_mb=None) for gpu in machine.gpus)
    timeless = replace(environment, created=""), replace(machine, gpus=gpus)
    parts = (chosen.recipe, chosen.request, known, chosen.origin, *timeless, require_gpu)
    variables = sorted(item for item in os.environ.items() if _VARIABLES.match(item[0]))
    hooks = sorted(path.read_bytes() for path in folders.hooks_dir().glob("*.*") if path.is_file())
    return hashlib.sha256(ascii((__version__, hooks, variables, parts)).encode()).hexdigest()


def keep_proof(asked: str | None, report: Report, outside: Iterable[str]) -> None:
    """`outside` holds the files and folders outside the prefix that the checks have used."""
    proof = {
        "version": VERSION,
        "question": asked,
        "files": _state_of_files(report.prefix)[0],
        "outside": {path: _state_outside(Path(path)) for path in outside},
        "time": records.now(),
        "report": asdict(report),
    }
    files.write_file(_path(report.prefix), json.dumps(proof, indent=1, default=str) + "\n")


def cached_report(asked: str | None, prefix: Path) -> Report | None:
    """The earlier create's report, unless anything at all speaks against it."""
    with contextlib.suppress(EnvkitError, OSError, ValueError, KeyError, AttributeError):
        proof, report = read_proof(_path(prefix))
        if (
            asked
            and proof["question"] == asked
            and not any(gpu.busy for gpu in report.machine.gpus)
            and all(_state_outside(Path(path)) == state for path, state in proof["outside"].items())
        ):
            with steady(prefix):
                record, (digest, bytecode) = record_if_readable(prefix), _state_of_files(prefix)
                if record and record.state == "passed" and proof["files"] == digest:
                    proved = _path(prefix).stat().st_mtime_ns
                    newer = [str(prefix / inner) for inner in bytecode if bytecode[inner] > proved]
                    return report if _still_runs(record, newer) else None
    return None


def read_proof(path: Path) -> tuple[dict[str, Any], Report]:
    proof = limits.read_versioned(path, limits.REPORT, VERSION, advice="")
    report = records.build(Report, proof["report"])
    return proof, replace(report, unchanged_since=str(proof["time"]), seconds=None)


def _path(prefix: Path) -> Path:
    return Layout(prefix).own_files / "proof.json"


def _still_runs(record: Environment, bytecode: list[str]) -> bool:
    """Ordinary use writes bytecode, and a recipe's commands may read any file on the machine.

    So the environment's Python reads the new bytecode, and runs those commands again.
    """
    if not bytecode and not record.smoke.commands:
        return True
    from envkit.probe.gather import recheck
    from envkit.probe.steps import BYTECODE, COMMANDS

    found = recheck(target_of(record), bytecode)
    if any(run.code for run in found[COMMANDS.name].typed(COMMANDS) or ()):
        write_record(replace(record, state="failed", gpu_proved=False))
        return False
    return all(fact.known for fact in found.values()) and not found[BYTECODE.name].value


def _state_of_files(prefix: Path) -> tuple[str, dict[str, int]]:
    """A digest of all but the caches, and when each file of bytecode last changed."""
    lines, bytecode = [], {}
    for inner, found in files.walk(prefix):
        if "cache" not in inner or not CACHED.fullmatch(inner):  # The first test is quicker.
            if inner not in _FILES:
                lines.append(f"{inner} {found.st_size} {found.st_mode} {found.st_mtime_ns}")
        elif inner.endswith(".pyc"):  # Each new link to a shared file changes its ctime too.
            bytecode[inner] = max(found.st_mtime_ns, found.st_ctime_ns * (found.st_nlink == 1))
    return _digest(lines), bytecode


def _state_outside(path: Path) -> str:
    """Of a folder, the names in it that Python could import."""
    try:
        if path.is_dir():
            names = (p.name for p in path.iterdir() if p.is_dir() or p.suffix in _MODULES)
            return _digest(name for name in names if name != "__pycache__")
        found = path.stat()
        if found.st_size < SMALL:
            return f"{found.st_mode} {files.sha256_of(path)}"
        return f"{found.st_mode} {found.st_size} {found.st_mtime_ns}"
    except OSError:
        return "unreadable"


def _digest(lines: Iterable[str]) -> str:
    text = "\n".join(sorted(lines))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
