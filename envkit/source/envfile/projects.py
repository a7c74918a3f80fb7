"""What a local project or wheel requires, as far as its files say without being run."""

from __future__ import annotations

import ast
import configparser
import contextlib
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from envkit.errors import InputError
from envkit.system import files, limits

_LIMIT = limits.ENVIRONMENT_FILE
# Whatever is wrong with a project, its build reports it better.
_UNREADABLE = (
    *(OSError, ValueError, SyntaxError, RecursionError, MemoryError, InputError, RuntimeError),
    *(KeyError, TypeError, AttributeError, configparser.Error, zipfile.BadZipFile, zlib.error),
)


def requirements_of(path: Path, extras: Collection[str]) -> list[str]:
    found: list[str] = []
    for read in (_wheel,) if path.suffix == ".whl" else (_pyproject, _setup_cfg, _setup_py):
        with contextlib.suppress(*_UNREADABLE):
            found += [text.partition(" #")[0].strip() for text in read(path, extras)]
    return found


def _text(path: Path) -> str:
    return limits.read_text(path, _LIMIT) if path.is_file() else ""


def _wheel(path: Path, extras: Collection[str]) -> Iterator[str]:
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                with wheel.open(name) as member:
                    header = files.decode(member.read(_LIMIT.bytes)).partition("\n\n")[0]
                yield from re.findall(r"(?m)^Requires-Dist:(.*)", header)
                return


def _pyproject(folder: Path, extras: Collection[str]) -> Iterator[str]:
    path = folder / "pyproject.toml"
    data = limits.load_toml(_text(path), path, _LIMIT)
    project = data.get("project", {})
    yield from project.get("dependencies", ())
    for extra, requirements in project.get("optional-dependencies", {}).items():
        if _is_among(extra, extras):
            yield from requirements
    dynamic = data.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    names = dynamic.get("dependencies", {}).get("file", ())
    for name in [names] if isinstance(names, str) else names[:10]:
        yield from _text(folder / name).splitlines()


def _setup_cfg(folder: Path, extras: Collection[str]) -> Iterator[str]:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(_text(folder / "setup.cfg"))
    yield from settings.get("options", "install_requires", fallback="").splitlines()
    optional = "options.extras_require"
    for extra, text in settings.items(optional) if optional in settings else ():
        if _is_among(extra, extras):
            yield from text.splitlines()


def _setup_py(folder: Path, extras: Collection[str]) -> Iterator[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(_text(folder / "setup.py"))
    named = {
        target.id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    given = {node.arg: node.value for node in ast.walk(tree) if isinstance(node, ast.keyword)}

    def literal(node: ast.expr | None) -> list[str] | None:
        node = named.get(node.id) if isinstance(node, ast.Name) else node
        if not isinstance(node, ast.List | ast.Tuple):
            return None
        return [str(item.value) for item in node.elts if isinstance(item, ast.Constant)]

    required = literal(given.get("install_requires"))
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    if required is None and "install_requires" in given and "requirements.txt" in texts:
        required = _text(folder / "requirements.txt").splitlines()
    yield from required or ()
    if isinstance(table := given.get("extras_require"), ast.Dict):
        for key, value in zip(table.keys, table.values, strict=True):
            if isinstance(key, ast.Constant) and _is_among(str(key.value), extras):
                yield from literal(value) or ()


def _is_among(extra: str, extras: Collection[str]) -> bool:
    return re.sub(r"[-_.]+", "-", extra.lower()) in extras
