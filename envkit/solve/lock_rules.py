"""What each value in a lock may be. The values become paths, URLs and lines that uv reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

Rule = Callable[[Any], object]
ARCHIVES = (".whl", ".zip", ".tgz", ".tar", ".tar.gz", ".tar.bz2", ".tar.xz")


def _text(pattern: str) -> Rule:
    # Compiled on first use: a dry run that reads no lock pays nothing.
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def _or_none(rule: Rule) -> Rule:
    return lambda value: value is None or rule(value)


def _count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


def _lines(value: object) -> bool:
    return isinstance(value, list | tuple) and all(map(_LINE, value))


def _provides(value: object) -> bool:
    return isinstance(value, dict) and all(_WORD(k) and _WORD(v) for k, v in value.items())


_CONTROL = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_LINE = _text(rf"[^{_CONTROL}]*")
_WORD = _text(r"(?a)\w[\w.+!-]{0,127}")
_PROJECT = _text(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,126}[A-Za-z0-9])?")
_RELEASE = _text(r"(?a)v?\d[\w.+!-]{0,127}")
_SUBDIR = _text(r"noarch|[a-z]{1,16}-[a-z0-9_]{1,16}")
_SHA256 = _text(r"[0-9a-f]{64}")
_FILE = r"(?a)(?=.*-)\w[\w.+!-]{0,240}"
_FOLDER = _text(r"(?:\w[\w .+-]*/)*\w[\w .+-]*")
_NO_PARENT = r"(?!.*(?:^|[/\\])\.\.(?:[/\\]|$))"
# uv would put a variable's value in place of ${NAME}, and send it to the host.
_ADDRESS = rf"(?!.*\$\{{)[^{_CONTROL}\s\\#]+"

LOCK: Mapping[str, Rule] = {
    "platform": _text(r"(?:linux|win|osx)-[a-z0-9_]{1,16}"),
    "request": _text(r"[0-9a-f]{0,64}"),
    "glibc": _or_none(_text(r"[0-9]{1,4}(?:\.[0-9]{1,4}){0,3}")),
}
CONDA: Mapping[str, Rule] = {
    "name": _WORD,
    "version": _WORD,
    "build": _WORD,
    "build_number": _count,
    "channel": _text(rf"{_NO_PARENT}(?:[a-z][a-z0-9]*://[^{_CONTROL}]+|\w[\w.+/-]*)"),
    "subdir": _SUBDIR,
    "filename": _text(rf"{_FILE}\.(?:conda|tar\.bz2)"),
    "sha256": _SHA256,
    "md5": _or_none(_text(r"[0-9a-f]{32}")),
    "size": _count,
    "noarch": lambda value: value in (None, "python", "generic") or value is True,
    "license": _or_none(lambda value: isinstance(value, str)),
    "depends": _lines,
    "constrains": _lines,
    "provides": _provides,
    "python_site_packages_path": _or_none(_FOLDER),
}
PYPI: Mapping[str, Rule] = {
    "name": _PROJECT,
    "version": _RELEASE,
    "filename": _text(rf"{_FILE}(?:{'|'.join(map(re.escape, ARCHIVES))})"),
    "sha256": _SHA256,
    "size": _count,
    "url": _or_none(_text(rf"(?:https?|file)://{_ADDRESS}")),
}
DIRECT: Mapping[str, Rule] = {
    "name": _PROJECT,
    "version": lambda value: value == "" or _RELEASE(value),
    "url": _text(
        rf"(?:https?|file)://{_ADDRESS}"
        rf"|git\+(?:https?|ssh|file|git)://(?!-){_ADDRESS}@(?:[0-9a-f]{{40}}|[0-9a-f]{{64}})"
    ),
    "sha256": _or_none(_SHA256),
    "subdirectory": _or_none(_FOLDER),
    "editable": lambda value: isinstance(value, bool),
    "ref": _or_none(_LINE),
}
_OPTIONAL = ("python_site_packages_path", "url", "subdirectory", "ref")


def checked(data: object, rules: Mapping[str, Rule], where: str = "") -> dict[str, Any]:
    """The values that the rules name. Raises ValueError, naming the first that breaks its rule."""
    if not isinstance(data, dict):
        raise ValueError(f"{where.rstrip('.') or 'the lock'} is not a table of values")
    found = {}
    for key, rule in rules.items():
        value = data.get(key)
        if key not in data and not (key in _OPTIONAL and rule(None)):
            raise ValueError(f"{where}{key} is missing")
        if not rule(value):
            # Cut first, a URL could lose the @ by which its password is found and dropped.
            shown = "that" if "://" in str(value) else ascii(value)[:80]
            raise ValueError(f"{where}{key} cannot be {shown}")
        found[key] = tuple(value) if isinstance(value, list) else value
    return found
