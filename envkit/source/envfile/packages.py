"""The channels and the packages that are left once the stack is taken out of a file."""

from __future__ import annotations

import re
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from envkit.recipe.model import Packages
from envkit.source.envfile.asked import TENSORFLOW
from envkit.source.envfile.conda_spec import LONGEST, as_pep440, changed
from envkit.source.envfile.model import Dependency, Direct, EnvironmentFile, Remarks
from envkit.source.envfile.pins import Pin, contradiction

_FORGE = "conda-forge"


def channels_of(file: EnvironmentFile, remarks: Remarks) -> tuple[str, ...]:
    """conda-forge takes the place of the channels in the user's conda settings."""
    for line in file.channels:
        spaced = re.search(r"\s", line.text) and not re.match(r"[./~]|\w:", line.text)
        if spaced or len(line.text) > LONGEST:
            raise line.error("this is not a channel", "give each name or URL a line of its own")
    texts = (re.sub(r"\$(\w+)", r"${\1}", line.text) for line in file.channels)
    names = [*dict.fromkeys(text.rstrip("/") or "/" for text in texts)]
    channels = [name for name in names if name != "nodefaults"]
    has_forge = any(name.rpartition("/")[2] == _FORGE for name in channels)
    if not channels:
        remarks.notes.append(f"Channel: {_FORGE}, since the file names none")
    elif has_forge or "nodefaults" in names:
        return tuple(channels)
    else:
        remarks.notes.append(f"Channel: {_FORGE} comes after the file's; `nodefaults` stops that")
    return (*channels, _FORGE)


def packages_of(
    file: EnvironmentFile, dependencies: list[Dependency], projects: list[Direct], remarks: Remarks
) -> Packages:
    pip = [found for found in dependencies if not found.conda]
    by_pip = {d.name: d for d in file.pip.constraints + pip if d.version and not d.marker}
    own = {project.name for project in projects}
    conda = []
    for found in dependencies:
        name = canonicalize_name(found.name)
        if found.conda and name in own:
            remarks.notes.append(f"{found.line} gives way to pip's own copy of it")
        elif found.conda and found.spec != "pip":
            conda.append(_agreed(found, by_pip.get(name)).spec)
    constraints = [d.spec for d in file.pip.constraints if not TENSORFLOW.fullmatch(d.name)]
    return Packages(
        conda=_once(conda),
        pypi=_once(found.spec for found in pip),
        from_source=_once(file.pip.from_source),
        direct=_once(project.spec for project in projects),
        constraints=_once(constraints + file.pip.hashes),
        pip_options=_once(file.pip.options),
    )


def _agreed(conda: Dependency, pip: Dependency | None) -> Dependency:
    """pip would overwrite conda's copy with another version. conda installs the right one."""
    alternatives = as_pep440(conda.version)
    if not pip or not alternatives or len(pip.version) + len(conda.version) > 200:
        return conda
    pins = [Pin(tuple(alternatives), conda.line), Pin((pip.version,), pip.line)]
    if not pins[0].meets(pip.version):
        cause = f"no version of {conda.name} satisfies both, and pip would overwrite conda's files"
        raise contradiction(pins, cause, "remove one of them, or make them agree")
    if conda.build or "|" in conda.version or not as_pep440(pip.version):
        return conda
    clauses = (re.sub(r"^==(?=.*\*)", "", c) for c in f"{conda.version},{pip.version}".split(","))
    return changed(conda, version=",".join(_once(filter(None, clauses))))


def _once(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
