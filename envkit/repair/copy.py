"""Rebuild the packages that a report lists, faults and all.

A report is someone else's file. Only names, versions and a few settings are taken from it: its
hooks are never run, and its channels are never contacted.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envkit.errors import InputError, NoStackError, WorkError
from envkit.faults.ranges import family
from envkit.machine.model import Machine
from envkit.net.advice import network_advice
from envkit.net.indexes import read_indexes
from envkit.net.uv import run_uv
from envkit.probe.facts import Facts
from envkit.progress import Progress
from envkit.recipe.model import Packages
from envkit.solve.lock import Lock
from envkit.solve.solve import solve
from envkit.stack.plan import Request
from envkit.system import files
from envkit.system.layout import Layout

_WORD = re.compile(r"\w[\w.+!-]*", re.ASCII)
_SWITCHES = re.compile(
    r"(TF|KERAS|PROTOCOL_BUFFERS|OMP|KMP|MKL)_\w+|CUDA_VISIBLE_DEVICES", re.ASCII
)


@dataclass(frozen=True)
class Copy:
    python: str
    lock: Lock
    pypi: tuple[str, ...]


def plan_copy(facts: Facts, machine: Machine, progress: Progress) -> Copy:
    """The very builds if conda-forge has them all, else the versions that matter most."""
    found, python = facts.get("packages"), (facts.get("python") or {}).get("version", "")
    if not found or not re.fullmatch(r"\d+\.\d+\.\w+", python):
        advice = "`envkit doctor --from` shows why"
        raise InputError(
            "the report lists no packages, since Python did not start",
            fault="bad_report",
            next=advice,
        )
    series = python.rpartition(".")[0]
    conda = [p for p in found["conda"] if _plain(p["name"], p["version"], p["build"])]
    cuda = [p for p in conda if re.match(r"cudatoolkit|cudnn|cuda-|libcu(?!rl|ps)", p["name"])]
    attempts = [
        [f"{p['name']} =={p['version']} {p['build']}" for p in conda],
        [f"{p['name']} =={p['version']}" for p in conda if p["records"] or p in cuda],
        [f"{p['name']} {'.'.join(p['version'].split('.')[:2])}.*" for p in cuda],
        [],
    ]
    for specs in attempts:
        request = Request(
            machine.platform,
            series,
            ("conda-forge",),
            Packages(conda=(f"python {series}.*", *specs)),
            "99",
        )
        try:
            lock = solve(request, machine.glibc, progress)
        except NoStackError:
            if specs:
                continue
            raise
        provided = {name: v for file in lock.conda for name, v in file.provides.items()}
        return Copy(series, lock, tuple(_pins(found["python"], provided)))
    raise AssertionError


def install_pins(layout: Layout, pins: tuple[str, ...]) -> None:
    """With no regard for what they ask of each other. One that cannot be had is left out."""
    indexes = read_indexes()

    def install(group: list[str]) -> None:
        options = ["--quiet", "--no-deps", "--python", str(layout.python), *indexes.uv_options()]
        env = {**indexes.uv_variables(), "PYTHONNOUSERSITE": "1"}
        done = run_uv("pip", "install", *options, *group, cwd=layout.prefix, env=env)
        if done.code != 0 and re.search("error sending request|No space left", done.errors):
            advice = network_advice(done.errors, "index-url in pip's settings")
            raise WorkError(
                "cannot install the PyPI packages",
                fault="install_failed",
                cause=done.errors[-2000:],
                next=advice,
            )
        if done.code != 0 and len(group) > 1:
            install(group[: len(group) // 2])
            install(group[len(group) // 2 :])

    # The OpenCVs overwrite each other, which must not happen in two threads at once.
    alone = [pin for pin in pins if family(pin.partition("==")[0]) == "opencv"]
    for group in filter(
        None, ([pin for pin in pins if pin not in alone], *([pin] for pin in alone))
    ):
        install(group)


def copy_variables(facts: Facts, layout: Layout) -> list[Path]:
    """What the user's hooks came to, as conda's own variables, which are data and not code."""
    theirs, variables = str(facts.target.prefix), facts.get("variables") or {}
    kept = {
        k: v
        for k, v in variables.items()
        if _SWITCHES.fullmatch(k) and re.fullmatch(r"[\w.,-]*", v)
    }
    if flags := re.sub(r"--xla_dump\S+", "", variables.get("XLA_FLAGS", "")).strip():
        kept["XLA_FLAGS"] = flags.replace(theirs, str(layout.prefix))
    inside = [
        f
        for f in variables.get("LD_LIBRARY_PATH", "").split(":")
        if f.startswith(theirs + "/") and ".." not in f
    ]
    if inside:
        kept["LD_LIBRARY_PATH"] = ":".join(str(layout.prefix) + f[len(theirs) :] for f in inside)
    state = layout.prefix / "conda-meta/state"
    files.write_file(state, json.dumps({"env_vars": kept}))
    return [state]


def differences(theirs: Facts, ours: Facts) -> Iterator[str]:
    if theirs.machine.platform != ours.machine.platform:
        yield f"the report is from {theirs.machine.platform}, and this is {ours.machine.platform}"
    wanted, got = _versions(theirs), _versions(ours)
    for name, version in wanted.items():
        if got.get(name) != version:
            yield f"{name} is {got.get(name, 'missing')} here, and {version} in the report"


def _versions(facts: Facts) -> dict[str, str]:
    found = facts.get("packages") or {"conda": [], "python": []}
    conda = {f"conda's {p['name']}": f"{p['version']} from {p['channel']}" for p in found["conda"]}
    python = {"Python": (facts.get("python") or {}).get("version", "missing")}
    return python | {p["name"]: p["version"] for p in reversed(found["python"])} | conda


def _pins(listed: list[dict[str, Any]], provided: dict[str, str]) -> Iterator[str]:
    """The version that Python imported, wherever it lay."""
    for name, package in sorted({p["name"]: p for p in reversed(listed)}.items()):
        from_conda = "conda" in package and name in provided
        if not from_conda and "local" not in package and _plain(name, package["version"]):
            yield f"{name}=={package['version']}"


def _plain(*words: str) -> bool:
    return all(map(_WORD.fullmatch, words))
