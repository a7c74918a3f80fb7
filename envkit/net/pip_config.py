"""The user's pip settings, read from where pip reads them."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path

from envkit.errors import InputError
from envkit.system import limits


def read_pip_config() -> dict[str, str]:
    """What `pip install` would see, by option name, such as 'index-url'."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _search_path():
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
        try:
            parser.read_string(limits.read_text(path, limits.SETTINGS))
        except configparser.Error as error:
            raise InputError(
                f"cannot read {path}",
                fault="bad_settings",
                cause=f"it is not a valid INI file ({type(error).__name__})",
                next="correct the file: envkit takes pip's mirrors and proxy from it",
            ) from None
        for section, options in sections.items():
            if parser.has_section(section):
                options.update(
                    {_option(key): value.strip("\"'") for key, value in parser.items(section)}
                )
    variables = {_option(k[4:]): v for k, v in os.environ.items() if k.startswith("PIP_") and v}
    return sections["global"] | sections["install"] | variables


def _option(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")


def _search_path() -> list[Path]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    home, name = Path.home(), "pip.ini" if sys.platform == "win32" else "pip.conf"
    if sys.platform == "win32":
        system = [Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "pip")]
        user = [home / "pip", Path(os.environ.get("APPDATA", home), "pip")]
    elif sys.platform == "darwin":
        system, own = [Path("/Library/Application Support/pip")], "Library/Application Support/pip"
        user = [home / ".pip", home / (own if (home / own).is_dir() else ".config/pip")]
    else:
        shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
        system = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
        user = [home / ".pip", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
    # The pip that the user would type is that of the active environment.
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.prefix
    named = [Path(chosen)] if chosen and os.path.exists(chosen) else []
    paths = [folder / name for folder in (*system, *([] if named else user), Path(active))] + named
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
