"""How each installer is given the very files of one lock, with nothing left to solve."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from meter import Command
from uv import find_uv_bin

ENVKIT = Path(sys.executable).with_name("envkit")
FLOOR = Path(__file__).with_name("floor.py")
Installer = Callable[[Path, bool], list[Command]]
"""The commands that bring about a prefix, given whether it is there already."""
RUNNERS: dict[str, Callable[[Path], Command]] = {
    "envkit": lambda p: [ENVKIT, "run", "-p", p, "--"],
    "pixi": lambda p: ["pixi", "run", "--as-is", "--manifest-path", p / "pixi.toml"],
    "micromamba + uv": lambda p: ["micromamba", "run", "-p", p],
}
"""How each of the fast tools starts a command in its environment."""


def write_inputs(inputs: Path, sizes: dict[str, int]) -> dict[str, int]:
    """From the conda-lock.yml in the folder, the same list for the other tools.

    `sizes` are by hash, and are returned by URL.
    """
    locked: list[dict[str, Any]] = yaml.safe_load((inputs / "conda-lock.yml").read_text())[
        "package"
    ]
    conda = [p for p in locked if p["manager"] == "conda"]
    pypi = [p for p in locked if p["manager"] == "pip"]
    explicit = ["@EXPLICIT", *(f"{p['url']}#{p['hash']['md5']}" for p in conda)]
    (inputs / "explicit.txt").write_text("\n".join(explicit) + "\n")
    (inputs / "requirements.txt").write_text(
        "".join(f"{p['name']}=={p['version']}\n" for p in pypi)
    )
    by_size = sorted(locked, key=lambda p: -sizes[p["hash"]["sha256"]])
    (inputs / "urls.txt").write_text("\n".join(p["url"] for p in by_size))
    channel = conda[0]["url"].rsplit("/", 2)[0]
    (inputs / "pixi.toml").write_text(
        f'[workspace]\nchannels = ["{channel}"]\nplatforms = ["linux-64"]\n'
        # As envkit does: build the two plain setup.py packages with the locked setuptools.
        "[pypi-options]\nno-build-isolation = true\n"
    )
    listed = [{"conda": p["url"]} for p in conda] + [{"pypi": p["url"]} for p in pypi]
    details = [
        {"conda": p["url"], **p["hash"], "depends": [*p["dependencies"]]}
        | {"size": sizes[p["hash"]["sha256"]]}
        for p in conda
    ] + [{"pypi": p["url"], "name": p["name"], "version": p["version"], **p["hash"]} for p in pypi]
    default = {"channels": [{"url": f"{channel}/"}], "packages": {"linux-64": listed}}
    lock = {"version": 6, "environments": {"default": default}, "packages": details}
    (inputs / "pixi.lock").write_text(yaml.safe_dump(lock, sort_keys=False))
    return {p["url"]: sizes[p["hash"]["sha256"]] for p in locked}


def variables(home: Path, index: str) -> dict[str, str]:
    """Every cache is in `home`, and every tool has the one index."""
    ignored = ("PIP_FIND", "PIP_EXTRA", "PIP_NO_CACHE", "UV_", "PYTHONDONTWRITE", "XDG_CACHE")
    own = Path.home() / ".condarc"
    condarc = {"CONDARC": str(own)} if own.exists() else {}
    return {k: v for k, v in (condarc | os.environ).items() if not k.startswith(ignored)} | {
        "HOME": str(home),
        "ENVKIT_HOME": str(home / "envkit"),
        "MAMBA_ROOT_PREFIX": str(home / "mamba"),
        "CONDA_PKGS_DIRS": str(home / "pkgs"),
        "CONDA_NUMBER_CHANNEL_NOTICES": "0",
        "CONDA_NOTIFY_OUTDATED_CONDA": "false",
        "PIXI_CACHE_DIR": str(home / "pixi"),
        "PIXI_TLS_ROOT_CERTS": "native",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": index,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_COMPILE": "0",  # pip reads this as "compile: no". No other tool here compiles.
        "UV_DEFAULT_INDEX": index,
        "UV_SYSTEM_CERTS": "1",
    }


def installers(recipe: str, inputs: Path) -> dict[str, Installer]:
    pins = ["--no-deps", "--no-build-isolation", "-r", str(inputs / "requirements.txt")]

    def conda(tool: str, prefix: Path, there: bool) -> Command:
        action = "install" if there else "create"
        only = ["--override-channels", "--channel", "conda-forge"]
        return [tool, action, "-q", "-y", *only, "-p", prefix, "--file", inputs / "explicit.txt"]

    def pip(prefix: Path) -> Command:
        return [prefix / "bin/python", "-m", "pip", "install", "-q", *pins]

    def uv(prefix: Path) -> Command:
        return [find_uv_bin(), "pip", "install", "-q", "--python", prefix / "bin/python", *pins]

    def pixi(project: Path, there: bool) -> list[Command]:
        if not there:
            project.mkdir()
            for name in ("pixi.toml", "pixi.lock"):
                shutil.copy(inputs / name, project)
        return [["pixi", "install", "--frozen", "--manifest-path", project / "pixi.toml"]]

    locked = ["--conda", str(shutil.which("micromamba")), str(inputs / "conda-lock.yml")]
    floor = [sys.executable, str(FLOOR), str(inputs / "urls.txt")]
    return {
        "envkit": lambda p, _: [[ENVKIT, "create", recipe, "-y", "-p", p, "--json"]],
        "pixi": pixi,
        "micromamba + uv": lambda p, there: [conda("micromamba", p, there), uv(p)],
        "micromamba + pip": lambda p, there: [conda("micromamba", p, there), pip(p)],
        "conda + pip": lambda p, there: [conda("conda", p, there), pip(p)],
        "conda-lock": lambda p, _: [["conda-lock", "install", "-p", p, *locked]],
        "floor": lambda p, _: [[*floor, p]],
        "floor with SHA-256": lambda p, _: [[*floor, p, "--hash"]],
    }
