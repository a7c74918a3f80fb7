"""Find the environments of conda, mamba, pixi and virtualenv where those tools keep them."""

from __future__ import annotations

import os
from pathlib import Path

from envkit.net.condarc import envs_dirs_in_condarc
from envkit.system import folders

_INSTALLS = (
    "miniforge3",
    "mambaforge",
    "miniconda3",
    "anaconda3",
    "micromamba",
    ".local/share/mamba",
)


def is_environment(folder: Path) -> bool:
    return os.path.isdir(folder / "conda-meta") or os.path.isfile(folder / "pyvenv.cfg")


def other_environments() -> dict[Path, str]:
    """Each prefix, with the name that its own tool gives it."""
    home, here = Path.home(), Path.cwd()
    roots = [Path(root) for root in [os.environ.get("MAMBA_ROOT_PREFIX")] if root]
    roots += [Path(conda).parent.parent for conda in [os.environ.get("CONDA_EXE")] if conda]
    bases = [home, *map(Path, filter(None, map(os.environ.get, ("LOCALAPPDATA", "PROGRAMDATA"))))]
    roots += [base / name for base in bases for name in _INSTALLS]
    named = [
        os.environ.get(key, "") for key in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS", "WORKON_HOME")
    ]
    listed = [folder for value in named for folder in value.split(os.pathsep) if folder]
    parents = [root / "envs" for root in roots] + [
        *map(folders.absolute, listed + envs_dirs_in_condarc())
    ]
    parents += [home / ".virtualenvs", home / ".pyenv/versions", here]
    parents += [project / ".pixi/envs" for project in (here, *here.parents, home)]
    found = [parent / name for parent in parents for name in _names(parent)]
    names = {folders.absolute(path): path.name for path in found if is_environment(path)}
    return names | {folders.absolute(root): "base" for root in filter(is_environment, roots)}


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
