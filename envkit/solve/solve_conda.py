"""Solve the conda half with rattler."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from envkit.errors import WorkError, without_credentials
from envkit.frameworks.model import frameworks
from envkit.machine.platforms import platform_named
from envkit.net.conda import ask_rattler
from envkit.net.condarc import read_conda_settings
from envkit.solve.lock import CondaFile
from envkit.stack.plan import Request
from envkit.system import files


def virtual_packages(platform: str, glibc: str | None, cuda: str | None) -> dict[str, str]:
    known = {**dict(platform_named(platform).system.virtual_packages), "__glibc": glibc}
    return {name: version for name, version in (known | {"__cuda": cuda}).items() if version}


def solve_conda(
    request: Request,
    glibc: str | None,
    keep: Sequence[CondaFile] = (),
    update: Collection[str] = (),
    constraints: Sequence[str] = (),
) -> tuple[CondaFile, ...]:
    """Files in `keep` stay where they can, apart from those named in `update`."""
    defaults = read_conda_settings().defaults
    channels = [n for c in request.channels for n in (defaults if c == "defaults" else [c])]
    specs = [re.sub("^defaults(?=::)", lambda _: defaults[0], s) for s in request.packages.conda]
    channels += [spec.rpartition("::")[0] for spec in specs if "::" in spec]
    written = [spec.rpartition("::")[0] for spec in request.packages.conda if "::" in spec]
    names = {without_credentials(channel): channel for channel in channels}
    job = {
        "do": "solve",
        "platform": request.platform,
        "specs": specs,
        "virtual": virtual_packages(request.platform, glibc, request.cuda),
        "keep": [asdict(file) | {"channel": names.get(file.channel)} for file in keep],
        "update": [file.name for file in keep if names_of(file) & set(update)],
        "constraints": constraints,
        "stand_ins": _stand_ins(request),
    }
    try:
        found = [_file(message) for message in ask_rattler(job, channels)]
    except WorkError as error:
        raise _blame(error, [*request.channels, *written], defaults) from None
    return tuple(sorted(found, key=lambda file: file.name))


def describe_conda(
    wanted: Sequence[CondaFile], platform: str, *, provides: bool = False
) -> tuple[CondaFile, ...]:
    """Add what another tool's lock leaves out, or md5 where a channel lists none."""
    job = {"do": "describe", "platform": platform, "provides": provides}
    with files.scratch_folder() as folder:  # For the packages that must be downloaded to be hashed.
        job |= {"files": [asdict(file) for file in wanted], "scratch": str(folder)}
        messages = ask_rattler(job, dict.fromkeys(file.channel for file in wanted))
    by_filename = {message["record"]["fn"]: message for message in messages}
    return tuple(_described(file, by_filename[file.filename]) for file in wanted)


def extend_conda(
    prefix: Path, specs: Sequence[str], again: Sequence[str], platform: str, glibc: str | None
) -> tuple[CondaFile, ...]:
    """What an environment needs from conda-forge to meet more specs, and its files in `again`."""
    job = {"do": "extend", "prefix": str(prefix), "specs": specs, "again": again}
    # A new CUDA is allowed for, so that the builds which the environment already has can stay.
    virtual = virtual_packages(platform, glibc, "99")
    with files.scratch_folder() as folder:
        details = {**job, "platform": platform, "virtual": virtual, "scratch": str(folder)}
        return tuple(map(_file, ask_rattler(details, ["conda-forge"])))


def names_of(file: CondaFile) -> set[str]:
    """What a user may call the package."""
    return {canonicalize_name(file.name), *file.provides}


def _described(file: CondaFile, message: dict[str, Any]) -> CondaFile:
    record = message["record"]
    for kind, locked in (("sha256", file.sha256), ("md5", file.md5)):
        if locked and record.get(kind) not in (None, locked):
            raise WorkError(
                f"{file.channel} has another {file.filename} than the one that is locked",
                fault="hash",
                cause=f"the lock expects the {kind} {locked}, not {record[kind]}",
                next="check the mirror, or lock again",
            )
        record[kind] = locked or record.get(kind)
    found = _file(message)
    return replace(found, name=file.name, provides=found.provides or file.provides)


def _stand_ins(request: Request) -> dict[str, str]:
    asked = {re.split(r"[\s=<>!~\[]", s.rpartition("::")[2])[0] for s in request.packages.conda}
    pins = (
        re.fullmatch(r"([\w-]+)(?:\[.*\])?==([\d.]+)(?:\+\w+)?", line)
        for line in request.packages.pypi
    )
    in_conda = {wheel: each.conda for each in frameworks().values() for wheel in each.wheels}
    in_conda |= {part: (part,) for each in frameworks().values() for part in each.parts}
    pinned = [(in_conda.get(pin[1], ()), pin[2]) for pin in pins if pin]
    return {name: version for names, version in pinned if asked.isdisjoint(names) for name in names}


def _blame(error: WorkError, channels: Iterable[str], defaults: Sequence[str]) -> WorkError:
    """Name the channel that failed as the recipe names it."""
    settings, cause = read_conda_settings(), error.details.get("cause", "")
    if error.fault == "network":
        for channel in channels:
            for name in defaults if channel == "defaults" else [channel]:
                place = without_credentials(settings.locate(name))
                if re.search(
                    rf"(?<![\w-]){re.escape(place)}/(noarch|[a-z]+-\w+|[\s'\")]|$)", cause
                ):
                    message = f"cannot download from the channel {channel}"
                    return WorkError(message, fault="network", **error.details)
    return error


def _file(message: dict[str, Any]) -> CondaFile:
    record = message["record"]
    if not record.get("sha256"):
        raise WorkError(
            f"{record['channel']} gives no SHA-256 for {record['fn']}",
            fault="hash",
            next="index the channel again with a current tool, or ask for a newer version",
        )
    provides = {str(canonicalize_name(n)): v for n, v in message["provides"].items()}
    return CondaFile(
        **{key: record[key] for key in ("name", "version", "build", "build_number", "subdir")},
        channel=without_credentials(record["channel"]),
        filename=record["fn"],
        sha256=record["sha256"],
        md5=record.get("md5"),
        size=record.get("size", 0),
        noarch=record.get("noarch"),
        license=record.get("license"),
        depends=tuple(record.get("depends", ())),
        constrains=tuple(record.get("constrains", ())),
        provides=dict(sorted(provides.items())),
        python_site_packages_path=record.get("python_site_packages_path"),
    )
