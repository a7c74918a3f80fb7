"""The variables after activation, the hooks that set them, and what they do to the loader."""

from __future__ import annotations

import glob
import os
import re
import shutil
import subprocess
from typing import Any

from .places import framework_part, names_in, text_of
from .relevance import relevant_lines, relevant_variables

_PROGRAMS = (("bash", "-c", ":"), ("ssh", "-V"), ("git", "--version"), ("curl", "-V"))
# Every virtual environment's activate script sets these.
_BOILERPLATE = re.compile(r'(\w+ )?"?(PATH|PYTHONHOME|VIRTUAL_ENV)\b')
_PATH = "PATH" if os.name == "nt" else "LD_LIBRARY_PATH"


def variables(job: dict[str, Any]) -> dict[str, str]:
    own = job["own_variables"]
    return relevant_variables({k: v for k, v in os.environ.items() if k not in own})


def hooks(job: dict[str, Any]) -> dict[str, str]:
    """The relevant lines of each hook that this shell would run; for envkit's own, none."""
    ending = ".bat" if os.name == "nt" else ".sh"
    folder = os.path.join(job["prefix"], "etc", "conda", "activate.d")
    paths = [os.path.join(folder, n) for n in names_in(folder) if n.endswith(ending)]
    found = {}
    for path in (*paths, *job["other_hooks"]):
        lines = [] if "envkit" in os.path.basename(path) else relevant_lines(path, text_of(path))
        if path not in paths:
            lines = [line for line in lines if not _BOILERPLATE.match(line)]
        found[path] = "\n".join(lines)
    return found


def loader(job: dict[str, Any]) -> dict[str, Any]:
    folders = [folder for folder in os.environ.get(_PATH, "").split(os.pathsep) if folder]
    posix = os.name == "posix"
    whole = [
        f for f in folders if posix and os.path.isdir(os.path.join(f, os.pardir, "conda-meta"))
    ]
    whole = [folder for folder in whole if os.path.basename(os.path.normpath(folder)) == "lib"]
    cxx = _first("libstdc++.so.6", folders)
    return {
        "conda_lib": whole,
        "disturbed": [line for line in map(_disturbed, _PROGRAMS) if line] if whole else [],
        "stubs": [*filter(_has_stub, folders)],
        "libstdcxx": {
            "first": cxx,
            "has": cxx and _glibcxx(cxx),
            "own": cxx and _glibcxx(os.path.join(job["prefix"], "lib", "libstdc++.so.6")),
        },
        "openmp": _openmp_copies(job["prefix"]),
    }


def _has_stub(folder: str) -> bool:
    """To get a build through, people link the toolkit's stub into another folder."""
    driver = _first("libcuda.so.1", [folder])
    places = [folder, os.path.dirname(os.path.realpath(driver))] if driver else []
    return "stubs" in (os.path.basename(os.path.normpath(place)) for place in places)


def library_files(job: dict[str, Any]) -> dict[str, dict[str, str | None]]:
    """Where each CUDA library lies: on the loader's path, or only somewhere in the environment."""
    build = framework_part(job, "installed").build(job) or {"package": job["prefix"]}
    wheels = os.path.join(glob.escape(os.path.dirname(build["package"])), "nvidia", "*")
    wheel_folders = glob.glob(os.path.join(wheels, "bin" if os.name == "nt" else "lib"))
    inside = [
        os.path.join(job["prefix"], *f.split("/")) for f in ("lib", "Library/bin", "cuda/lib")
    ]
    searched = [*build.get("folders", ()), *os.environ.get(_PATH, "").split(os.pathsep)]
    if build.get("finds_wheels"):
        searched += wheel_folders
    system = re.findall(r"/[^\0]+", text_of("/etc/ld.so.cache"))
    places = {}
    for name in job["libraries"]:
        found = _first(name, searched) or next((p for p in system if p.endswith("/" + name)), None)
        places[name] = {"found": found, "inside": _first(name, inside + wheel_folders)}
        path = found or places[name]["inside"]
        if path and re.match(r"libcudnn\.|cudnn64", name):
            places[name]["version"] = _cudnn_version(os.path.realpath(path))
    return places


def _cudnn_version(path: str) -> str | None:
    """By the file's full name, or else by the header that came with it."""
    header = text_of(os.path.dirname(path), os.pardir, "include", "cudnn_version.h")
    parts = re.findall(r"\.so\.(\d+\.\d+)", path) or re.findall(
        r"#define CUDNN_M(?:AJ|IN)OR (\d+)", header
    )
    return ".".join(parts) or None


def _first(name: str, folders: list[str]) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(f, name) for f in folders if f)), None)


def _glibcxx(path: str) -> int | None:
    try:
        with open(path, "rb") as file:
            head = file.read(
                2 << 20
            )  # The names of versions come early, and the file may be large.
    except OSError:
        return None
    return max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", head)), default=None)


def _disturbed(command: tuple[str, ...]) -> str | None:
    """What one of the system's programs prints only because of the library path."""
    program = shutil.which(command[0], path=os.defpath)
    outputs = []
    for path in (os.environ[_PATH], "") if program else ():
        try:
            env = {**os.environ, _PATH: path}
            done = subprocess.run(
                [str(program), *command[1:]], capture_output=True, env=env, timeout=20
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        outputs.append((done.returncode, done.stderr.decode(errors="replace").splitlines()))
    if outputs and (outputs[0][0] != outputs[1][0] or len(outputs[0][1]) > len(outputs[1][1])):
        return f"{command[0]}: {(outputs[0][1] or ['it fails'])[0][:300]}"
    return None


def _openmp_copies(prefix: str) -> list[str]:
    """Windows loads a DLL once for each path, and Intel's runtime aborts at its second copy."""
    folders = (
        "Library/bin",
        "Lib/site-packages/*",
        "Lib/site-packages/*/lib",
        "Lib/site-packages/*/.libs",
    )
    patterns = [os.path.join(glob.escape(prefix), *f.split("/"), "libiomp5md.dll") for f in folders]
    return [path for pattern in patterns for path in glob.glob(pattern)] if os.name == "nt" else []
