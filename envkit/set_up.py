"""The part of install.sh and install.ps1 that follows once they have found a Python.

    python -I set_up.py HOME          install envkit, and write its command into HOME/bin
    python -I set_up.py --test        install it with its test tools into .venv

It runs before anything is installed, so it imports only the standard library. HOME may be a
scratch folder with the user's own `tool` or `bin` in it, so it deletes nothing that it finds.
"""

from __future__ import annotations

import ast
import configparser
import contextlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

SOURCE = Path(__file__).parents[1]
_PARTS = ("pyproject.toml", "README.md", "LICENSE", "envkit", "recipes", "activate.d")
_WINDOWS = os.name == "nt"
_MARK = "made-by-envkit"
# With these, pip would put envkit somewhere else than in its own folder.
_DESTINATIONS = ("user", "target", "prefix", "root")
_GONE = (
    "error: the Python that envkit was installed with is gone, or has been replaced",
    "  next    run install.sh again, in a download of envkit; your environments stay",
)
_START = f"""\
import sys
try:
    from envkit.__main__ import main
except ModuleNotFoundError:
    print(*{_GONE}, sep="\\n", file=sys.stderr)
    sys.exit(3)
main()"""
_COMMAND = """\
#!{shell}
# Written by envkit's set-up. -I keeps PYTHONPATH and PYTHONHOME from envkit's own Python.
if [ ! -x {python} ]; then
    printf '%s\\n' {gone} >&2
    exit 3
fi
exec {python} -I -c {start} "$@"
"""


def main(arguments: list[str]) -> None:
    if arguments == ["--test"]:
        _install_into(SOURCE / ".venv", "--editable", f"{SOURCE}[dev]")
        return
    home = Path(arguments[0])
    tool = next(folder for folder in _numbered(home / "tool") if _is_free_or_ours(folder))
    # pip builds where the source is, and that folder may be read-only.
    with tempfile.TemporaryDirectory(prefix="setup.", dir=home) as copy:
        for part in _PARTS:
            for path in filter(Path.is_file, [SOURCE / part, *(SOURCE / part).rglob("*")]):
                target = Path(copy, path.relative_to(SOURCE))
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
        _install_into(tool, copy)
    _write_command(home, tool)


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))


def _is_free_or_ours(folder: Path) -> bool:
    """Set-ups from before the mark are known by the envkit in them."""
    signs = (_MARK, "lib/*/site-packages/envkit_gpu-*", "Lib/site-packages/envkit_gpu-*")
    return not os.path.lexists(folder) or any(any(folder.glob(sign)) for sign in signs)


def _python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if _WINDOWS else "bin/python")


def _install_into(folder: Path, *what: str) -> None:
    python = _python_in(folder)
    folder.mkdir(exist_ok=True)
    (folder / _MARK).touch()
    if not _works(python):
        for link in filter(Path.is_symlink, python.parent.glob("python*")):
            link.unlink()  # They lead to a Python that has gone or changed.
        if subprocess.call([sys.executable, "-I", "-m", "venv", folder], stdout=sys.stderr):
            _fail(f"cannot make {folder}", "set ENVKIT_HOME to a folder of your own")
    print(f"Installing envkit into {folder}...", file=sys.stderr, flush=True)
    command = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*command, *what], env=_variables_for_pip(python), stdout=sys.stderr):
        _fail("pip could not install envkit", "check the connection and pip's settings")


def _works(python: Path) -> bool:
    test = "import pip, ssl, sys; sys.exit(sys.version_info < (3, 10))"
    with contextlib.suppress(OSError):
        return not subprocess.run([python, "-I", "-c", test], capture_output=True).returncode
    return False


def _variables_for_pip(python: Path) -> dict[str, str]:
    """All of pip's settings but those of where to install. No option can undo one from a file."""
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
    settings = _settings(python, env)
    active = env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX")
    if active and "PIP_CONFIG_FILE" not in env:  # The pip that the user would type reads this too.
        own = configparser.RawConfigParser(strict=False)
        own.read(Path(active, "pip.ini" if _WINDOWS else "pip.conf"), "utf-8-sig")
        settings |= {(s, k.replace("_", "-")): v for s in own.sections() for k, v in own.items(s)}
    for section in ("install", "global"):  # A variable wins over the first, and that over the next.
        for (found_in, name), value in settings.items():
            if found_in == section:
                env.setdefault(f"PIP_{name.upper().replace('-', '_')}", value)
    elsewhere = {f"PIP_{name.upper()}" for name in _DESTINATIONS}
    return {k: v for k, v in env.items() if k not in elsewhere} | {"PIP_CONFIG_FILE": os.devnull}


def _settings(python: Path, env: dict[str, str]) -> dict[tuple[str, str], str]:
    command = [str(python), "-m", "pip", "config", "list"]
    plain = {"PIP_QUIET": "0", "PIP_VERBOSE": "0", "PYTHONIOENCODING": "utf-8"}
    listed = subprocess.run(command, env=env | plain, capture_output=True)
    if listed.returncode:
        print((listed.stdout + listed.stderr).decode(errors="replace").strip(), file=sys.stderr)
        _fail("pip cannot read its settings", "correct the file that it names")
    rows = re.findall(r"^(\w+)\.([\w-]+)=(['\"].*['\"])\s*$", listed.stdout.decode(), re.MULTILINE)
    return {(section, name): ast.literal_eval(value) for section, name, value in rows}


def _write_command(home: Path, tool: Path) -> None:
    """In a folder of its own, so that putting it on PATH hides no python or pip."""
    command = home / "bin" / ("envkit.exe" if _WINDOWS else "envkit")
    command.parent.mkdir(exist_ok=True)
    if os.path.lexists(command) and not _is_our_command(command):
        saved = next(p for p in _numbered(home / "bin/envkit.saved") if not os.path.lexists(p))
        print(f"{command} is not envkit's, and is now {command.rename(saved)}", file=sys.stderr)
    if _WINDOWS:  # pip's launcher ends in a line that names its Python, and then a zip file.
        launcher = (tool / "Scripts/envkit.exe").read_bytes()
        data = re.sub(rb'(#![^\n\0]*python\.exe"?)(?=[\r\n]+PK)', rb"\1 -I", launcher)
    else:
        script = _COMMAND.format(
            # dash would drop exported functions, such as a cluster's `module`.
            shell="/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh",
            python=shlex.quote(str(_python_in(tool))),
            gone=shlex.join(_GONE),
            start=shlex.quote(_START),
        )
        data = os.fsencode(script)
    written = command.with_name(f".envkit-{os.getpid()}")
    written.write_bytes(data)
    written.chmod(written.stat().st_mode | 0o111)
    written.replace(command)


def _is_our_command(path: Path) -> bool:
    if path.is_symlink():
        return os.readlink(path) == "../tool/bin/envkit"
    signs = (b"# Written by envkit's set-up.", b"from envkit.__main__ import main")
    return path.is_file() and any(sign in path.read_bytes() for sign in signs)


def _fail(what: str, advice: str) -> NoReturn:
    print(f"error: {what}\n  next    {advice}", file=sys.stderr)
    sys.exit(3)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        _fail(f"cannot set envkit up: {error}", "set ENVKIT_HOME to a folder of your own")
    except (configparser.Error, UnicodeError):
        _fail("cannot read the active environment's pip settings", "correct them, or deactivate it")
    except KeyboardInterrupt:
        sys.exit(130)
