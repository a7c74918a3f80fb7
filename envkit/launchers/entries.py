"""Write and remove an environment's launchers.

They start its programs directly. Python's start-up file does the activation. One that the user
has edited is neither overwritten nor deleted.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from envkit.environment.home import default_prefix
from envkit.environment.record import Environment
from envkit.errors import WorkError
from envkit.progress import tell
from envkit.system import files

Place = Callable[[Environment, str], Path]


def write_launchers(environment: Environment) -> tuple[Path, ...]:
    written = []
    if environment.kernel:
        written.append(path := _own_path(environment, _kernel_path))
        if not path.exists():
            files.write_file(path, _kernel_texts(environment)[0])
    if environment.shortcut:
        written.append(path := _own_path(environment, _shortcut_path))
        if not path.exists():
            _write_shortcut(environment, path)
    return tuple(written)


def remove_launchers(environment: Environment) -> None:
    """It does not read the prefix, which may be gone already."""
    with contextlib.suppress(OSError):
        if environment.kernel:
            path = _own_path(environment, _kernel_path)
            _remove(path, _kernel_texts(environment).__contains__)
            path.parent.rmdir()
    with contextlib.suppress(OSError):
        if environment.shortcut:
            path = _own_path(environment, _shortcut_path)
            written = _desktop_entry(environment, _program_in(environment, exists=False))
            _remove(path, lambda text: environment.layout.windows or text == written)


def check_shortcut(environment: Environment) -> None:
    """Raises if it could not be written, while the earlier environment can still be put back."""
    if environment.shortcut:
        _program_in(environment)


def _remove(path: Path, is_as_written: Callable[[str], bool]) -> None:
    if is_as_written(files.read_text(path)):
        path.unlink()
    else:
        tell(f"{path} was edited, so it stays as it is.")


def _own_path(environment: Environment, place: Place) -> Path:
    """Named in the few characters that Jupyter allows.

    Notebooks store that name, so it is the plain one where it can be. An environment of the same
    name in another ENVKIT_HOME may have taken that.
    """
    name = re.sub(r"[^a-z0-9_.-]", "-", environment.name.lower())
    digest = hashlib.sha256(os.fsencode(environment.prefix)).hexdigest()[:6]
    plain, distinct = place(environment, name), place(environment, f"{name}-{digest}")
    if plain.exists():
        return plain if _starts_from(plain, environment.prefix) else distinct
    usual = name == environment.name and environment.prefix == default_prefix(name)
    return plain if usual and not distinct.exists() else distinct


def _starts_from(launcher: Path, prefix: Path) -> bool:
    data, folder = launcher.read_bytes(), f"{prefix}{os.sep}"
    if launcher.suffix == ".lnk":  # It holds the path in the code page, or else in UTF-16.
        return any(folder.encode(code, "replace") in data for code in ("mbcs", "utf-16-le"))
    quoted = json.dumps(folder), json.dumps(folder, ensure_ascii=False), _in_entry(_quoted(folder))
    return any(os.fsencode(text.removesuffix('"')) in data for text in quoted)


def _user_data() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    else:
        return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")


def _kernel_path(environment: Environment, name: str) -> Path:
    jupyter = Path(os.environ.get("JUPYTER_DATA_DIR") or _user_data() / "jupyter")
    return jupyter / "kernels" / f"envkit-{name}" / "kernel.json"


def _shortcut_path(environment: Environment, name: str) -> Path:
    if environment.layout.windows:
        title = re.sub(r'[<>:"/\\|?*]', "", environment.start.title or environment.recipe)
        return _user_data() / "Microsoft/Windows/Start Menu/Programs" / f"{title} ({name}).lnk"
    return _user_data() / "applications" / f"envkit-{name}.desktop"


def _kernel_texts(environment: Environment) -> list[str]:
    """The two forms of the kernel, the one to write first.

    Where the name alone does not tell it from another kernel, Jupyter's menu shows the prefix too.
    """
    titles = [f"{environment.name} (envkit)", f"{environment.name} (envkit, {environment.prefix})"]
    if _own_path(environment, _kernel_path) != _kernel_path(environment, environment.name):
        titles.reverse()
    argv = [str(environment.layout.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    rest = {"language": "python", "env": {"PYTHONNOUSERSITE": "1"}}
    return [json.dumps({"argv": argv, "display_name": t, **rest}, indent=1) + "\n" for t in titles]


def _program_in(environment: Environment, *, exists: bool = True) -> str:
    name, folders = environment.start.command[0], environment.layout.programs
    if not exists:
        return name if os.sep in name else str(folders[0] / name)
    if program := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return program
    advice = "correct start.command in the recipe"
    raise WorkError(f"the environment has no program {name}", fault="bad_recipe", next=advice)


def _write_shortcut(environment: Environment, path: Path) -> None:
    if sys.platform == "win32":
        from envkit.launchers.windows_link import write_link

        write_link(path, _program_in(environment), environment.start.command[1:])
    else:
        files.write_file(path, _desktop_entry(environment, _program_in(environment)))


def _desktop_entry(environment: Environment, program: str) -> str:
    title = f"{environment.start.title or environment.recipe} ({environment.name})"
    command = " ".join(map(_quoted, (program, *environment.start.command[1:])))
    fields = {"Type": "Application", "Name": title, "Exec": command, "Categories": "Science;"}
    return "[Desktop Entry]\n" + "".join(f"{k}={_in_entry(v)}\n" for k, v in fields.items())


def _quoted(word: str) -> str:
    return '"' + re.sub(r'(["`$\\])', r"\\\1", word).replace("%", "%%") + '"'


def _in_entry(value: str) -> str:
    return value.translate({ord("\\"): "\\\\", ord("\n"): "\\n", ord("\r"): "\\r"})
