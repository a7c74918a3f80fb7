"""The name and the folder that an environment file asks for."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from pathlib import Path

from envkit.source.envfile.model import EnvironmentFile, Line, Remarks

_HOMES = ("home", "users", "mnt", "media")


def name_and_prefix(file: EnvironmentFile, remarks: Remarks) -> tuple[str, str]:
    """As with conda, a name wins over a prefix. The prefix is empty when it is not used."""
    name, prefix = file.name, file.prefix
    if name and re.search(r"[/\\]", name.text):  # An export of an environment with no name.
        name, prefix = None, prefix or name
    if name:
        if prefix:
            remarks.notes.append(f"prefix: {prefix.text} is not used, since the file has a name")
        if _usable(name.text) != unicodedata.normalize("NFC", name.text):
            remarks.notes.append(f"Name: {_usable(name.text)}, since {name} cannot be a folder's")
        return _usable(name.text), ""
    if not prefix:
        stem, folder = file.path.name.partition(".")[0], file.path.absolute().parent.name
        return _usable(folder if stem.lower() in ("environment", "env") else stem), ""
    last = _usable(re.split(r"[/\\]", prefix.text.rstrip("/\\"))[-1])
    if folder_here := _on_this_machine(prefix):
        return last, str(folder_here)
    remarks.warnings.append(
        f"prefix: {prefix.text} seems to be from another machine, so it is not used. "
        "To choose a folder, give -p"
    )
    return last, ""


def _usable(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    return re.sub(r"[^\w.+-]+", "-", name).lstrip(".+-")[:64].rstrip(".-") or "environment"


def _on_this_machine(prefix: Line) -> Path | None:
    text = os.path.expanduser(os.path.expandvars(prefix.text))
    for_windows, for_unix = re.match(r"[A-Za-z]:|\\\\", text), text.startswith("/")
    if (for_unix if sys.platform == "win32" else for_windows) or re.match(r"[~$%]", text):
        return None
    path = Path(os.path.abspath(prefix.path.parent / text.replace("\\", "/")))
    if os.path.isdir(path.parent) or not os.path.isabs(prefix.text):
        return path
    nearest = next((parent for parent in path.parents if os.path.isdir(parent)), None)
    if not nearest or not nearest.name or nearest.name.lower() in _HOMES:
        return None
    # The `envs` of a conda that is not installed here.
    if path.parent.name == "envs" and nearest != path.parent.parent:
        return None
    return path if os.access(nearest, os.W_OK) else None
