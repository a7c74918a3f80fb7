"""The mirrors, proxies and certificates in the user's conda and mamba settings."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envkit.errors import InputError, without_credentials
from envkit.system import limits

_KINDS: dict[str, type] = {
    "channel_alias": str,
    "channels": list,
    "custom_channels": dict,
    "custom_multichannels": dict,
    "default_channels": list,
    "envs_dirs": object,
    "mirrored_channels": dict,
    "proxy_servers": dict,
    "ssl_verify": object,
}
_signed: dict[str, str] = {}


def note_credentials(channels: Iterable[str]) -> None:
    """A lock drops the credentials in a recipe's channels. This process may still use them."""
    _signed.update({bare: url for url in channels if (bare := without_credentials(url)) != url})


@dataclass(frozen=True)
class CondaSettings:
    alias: str | None = None
    mirrors: Mapping[str, str] = field(default_factory=dict)
    proxies: Mapping[str, str] = field(default_factory=dict)
    certificates: str | None = None
    verify: bool = True
    defaults: tuple[str, ...] = ("main",)
    """The channels that `defaults` stands for."""

    def locate(self, channel: str) -> str:
        """The channel's URL; or its bare name, which rattler resolves to the public one."""
        if "://" in channel:
            own = {without_credentials(url): url for url in self.mirrors.values()}
            return (own | _signed).get(channel, channel).rstrip("/")
        if channel in self.mirrors:
            return self.mirrors[channel].rstrip("/")
        return f"{self.alias.rstrip('/')}/{channel}" if self.alias else channel


def read_conda_settings() -> CondaSettings:
    merged: dict[str, Any] = {}
    for path in _search_path():
        for key, value in _read(path).items():
            if isinstance(value, dict):
                value = {**merged.get(key, {}), **value}
            elif isinstance(value, list):
                value = merged.get(key, []) + value[::-1]  # Later entries win below.
            merged[key] = value
    for key in ("channel_alias", "ssl_verify"):
        for tool in ("MAMBA", "CONDA"):
            if value := os.environ.get(f"{tool}_{key.upper()}"):
                merged[key] = value
    verify = str(merged.get("ssl_verify", True))
    alias = merged.get("channel_alias")
    return CondaSettings(
        alias=_expand(alias) if alias else None,
        mirrors=_mirrors(merged),
        proxies={str(k): _expand(v) for k, v in merged.get("proxy_servers", {}).items() if v},
        certificates=_expand(verify) if os.path.exists(_expand(verify)) else None,
        verify=verify.lower() not in ("false", "no", "off", "0"),
        defaults=_defaults(merged),
    )


def envs_dirs_in_condarc() -> list[str]:
    """A damaged file hides its own folders, and no others."""
    found = []
    for path in _search_path():
        with contextlib.suppress(InputError, TypeError):
            found += [_expand(folder) for folder in _read(path).get("envs_dirs", ())]
    return found


def _defaults(settings: dict[str, Any]) -> tuple[str, ...]:
    listed = settings.get("custom_multichannels", {}).get("defaults")
    listed = listed if isinstance(listed, list) else settings.get("default_channels", [])[::-1]
    return tuple(dict.fromkeys(_expand(name).rstrip("/") for name in listed)) or ("main",)


def _mirrors(settings: dict[str, Any]) -> dict[str, str]:
    # Many mirrors are set up by listing their URL for conda-forge among the channels.
    listed = settings.get("default_channels", []) + settings.get("channels", [])
    urls = [_expand(url).rstrip("/") for url in listed if "://" in str(url)]
    mirrors = {url.rpartition("/")[2]: url for url in urls}
    for name, base in settings.get("custom_channels", {}).items():
        mirrors[name] = f"{_expand(base).rstrip('/')}/{name}"
    for key in ("custom_multichannels", "mirrored_channels"):
        for name, choices in settings.get(key, {}).items():
            if isinstance(choices, list) and choices and "://" in str(choices[0]):
                mirrors[name] = _expand(choices[0])
    return mirrors


def _expand(value: object) -> str:
    return os.path.expanduser(os.path.expandvars(str(value)))


def _search_path() -> list[Path]:
    """conda's own order, from the weakest file to the strongest."""
    home = Path.home()
    system = (
        ["C:/ProgramData/conda"] if sys.platform == "win32" else ["/etc/conda", "/var/lib/conda"]
    )
    folders = [Path(folder) for folder in system]
    if conda := os.environ.get("CONDA_EXE"):
        folders.append(Path(conda).parent.parent)
    folders += [Path(os.environ[v]) for v in ("CONDA_ROOT", "MAMBA_ROOT_PREFIX") if v in os.environ]
    folders += [Path(config, "conda") for config in [os.environ.get("XDG_CONFIG_HOME")] if config]
    folders += [home / ".config/conda", home / ".conda"]
    paths = [path for folder in dict.fromkeys(folders) for path in _files_in(folder)]
    paths += [home / ".condarc", home / ".mambarc"]
    if active := os.environ.get("CONDA_PREFIX"):
        paths += _files_in(Path(active))
    for named in (
        Path(_expand(os.environ[v])) for v in ("CONDARC", "MAMBARC") if os.environ.get(v)
    ):
        paths += sorted(named.glob("*.y*ml")) if os.path.isdir(named) else [named]
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]


def _files_in(folder: Path) -> list[Path]:
    parts = sorted(folder.glob("condarc.d/*.y*ml")) if os.path.isdir(folder / "condarc.d") else []
    return [folder / ".condarc", folder / "condarc", folder / ".mambarc", *parts]


def _read(path: Path) -> dict[str, Any]:
    import yaml  # Slow to import, and many users have no such file.

    def bad(cause: str) -> InputError:
        advice = "correct the file: envkit takes conda's mirrors and proxies from it"
        return InputError(f"cannot read {path}", fault="bad_settings", cause=cause, next=advice)

    try:
        text = limits.read_text(path, limits.SETTINGS)
        limits.load_yaml(text, path, limits.SETTINGS)  # For its bounds: it reads null as text.
        data = yaml.safe_load(text) or {}
    except (InputError, OSError):
        raise
    except Exception as error:  # A tag such as !!int makes PyYAML raise errors of any kind.
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise bad("it is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(data, dict):
        raise bad("it is not a list of `key: value` settings")
    settings = {key: data[key] for key in _KINDS if data.get(key) is not None}
    for key, value in settings.items():
        if not isinstance(value, _KINDS[key]) or "\\x00" in repr(value):
            raise bad(f"{key} has the wrong form")
    return settings
