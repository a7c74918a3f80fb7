"""What to type for an environment that was moved, has lost its Python, or is hidden on PATH."""

from __future__ import annotations

import os
from pathlib import PurePosixPath, PureWindowsPath

from envkit.activation.shells import CMD, CSH, FISH, POWERSHELL, SH, SHELLS
from envkit.faults import cures
from envkit.faults.cures import command
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.location import LostPython, Move, Stray

# The statement that puts folders first, the home folder, and what joins its parts.
_PUT_FIRST = {
    SH: ('export PATH={}"$PATH"', '"$HOME"', ""),
    CSH: ('setenv PATH {}"$PATH"', '"$HOME"', ""),
    FISH: ('set -gx PATH {}"$PATH"', '"$HOME"', ""),
    POWERSHELL: ("$env:PATH = {} + $env:PATH", "$HOME", " + "),
    CMD: ('set "PATH={}%PATH%"', "%USERPROFILE%", ""),
}


def can_be_readdressed(facts: Facts, move: Move) -> bool:
    """A tool's commands lie outside the prefix, where `--fix` changes nothing."""
    return facts.target.maker in ("venv", "uv venv") and move.rewritable


def after_a_move(facts: Facts, move: Move) -> str:
    target, prefix = facts.target, str(facts.target.prefix)
    other = f"use the one in {move.origin}" if move.copied else f"move it back to {move.origin}"
    if target.maker == "uv tool":
        if not move.asked_for:
            receipt = _path(facts, prefix) / "uv-receipt.toml"
            return (
                f"install it again as you did before, adding --force. {receipt} records how you "
                "installed it"
            )
        name, *more = move.asked_for
        extra = [word for requirement in more for word in ("--with", requirement)]
        again = command(facts, "uv", "tool", "install", "--force", name, *extra)
        return f"run {again}, with any options for indexes or PyTorch that you gave the first time"
    if target.maker == "pipx":
        return _with_pipx(facts)
    if target.kind == "venv":
        anew = (
            f"{other}, or make a new one with the same packages: {_new_venv(facts, _site(facts))}"
        )
        mend = f"run {cures.repair_command(facts)}, which corrects those files. Or "
        return mend * can_be_readdressed(facts, move) + anew
    if target.kind == "pixi":
        again = command(facts, "pixi", "reinstall", "-e", target.name)
        return f"run {again} in the project's folder, which installs what pixi.lock lists"
    if target.plan:
        again = _from_its_lock(facts, f"{prefix}-new")
        return f"{other}. Or make a new one with the packages that envkit put in it: {again}"
    file = str(_path(facts, prefix) / "environment.yml")  # conda goes by this name.
    listed = command(facts, "conda", "env", "export", "-p", prefix, "-f", file)
    made = command(facts, "conda", "env", "create", "-p", f"{prefix}-new", "-f", file)
    return f"{other}. Or make a new one with the same packages: {listed}, then {made}"


def after_losing_python(facts: Facts, lost: LostPython) -> str:
    target, wanted = facts.target, f"Python {lost.series}"
    listing = f"{cures.pip(facts, 'freeze', '--path', lost.site)} lists them"
    if target.plan and not (lost.in_use_again and facts.builds):
        return f"run {_from_its_lock(facts, str(target.prefix), '--force')}"
    if not lost.series:
        anew = "make the environment again"
        return f"run {cures.conda(facts, 'python')}" if cures.has_conda(facts) else anew
    if cures.has_conda(facts):
        back = cures.conda(facts, *["--force-reinstall"] * (not lost.now), f"python={lost.series}")
        if not lost.now:
            return f"run {back}"
        return f"go back with {back}, or install them again: {listing}"
    if lost.substitute:
        found = f"the Python {lost.substitute_version} at {lost.substitute}"
        return f"run {cures.repair_command(facts)}, which gives it {found}. Its packages stay"
    if lost.in_use_again:
        return f"install again those that you need: {listing}"
    if target.maker == "pipx":
        return _with_pipx(facts)
    if target.maker in ("uv tool", "uv venv"):
        options = ["--allow-existing", "--python", lost.series]
        relink = command(facts, "uv", "venv", *options, str(target.prefix))
        return f"run {relink}, which gets {wanted} for it. Its packages stay"
    return (
        f"install {wanted} again and run {cures.repair_command(facts)}, which keeps the packages. "
        f"Or make a new environment: {_new_venv(facts, lost.site)}"
    )


def against_a_stray(facts: Facts, stray: Stray) -> str:
    target = facts.target
    if stray.name == "pip":
        return f"install with {cures.pip(facts, 'install', 'PACKAGE')}, and not with `pip`"
    if not target.active:
        own = command(facts, str(_path(facts, target.layout.programs[0]) / stray.name))
        return f"leave or uninstall the other one in {stray.owner}, or start this one with {own}"
    now = f"run `{_put_first(facts)}`"
    if stray.through == "store":
        return (
            f'{now}, and turn python.exe off in Windows\' settings, under "App execution aliases"'
        )
    if not stray.path:
        return f"{now}, or open a new terminal and activate the environment again"
    folder = _path(facts, stray.path).parent
    return (
        f"{now}. If it happens again in a new terminal, look in your shell's start-up file: "
        f"whatever puts {folder} on PATH must come before the environment is activated"
    )


def _put_first(facts: Facts) -> str:
    """A shared report has `~` for the home folder, which no shell expands inside quotes."""
    shell, separator = SHELLS.get(facts.target.shell, SH), ";" if facts.target.windows else ":"
    statement, home, joint = _PUT_FIRST[shell]
    parts = []
    for folder in (f"{_path(facts, each)}{separator}" for each in facts.target.layout.programs):
        parts += [home, shell.quote(folder[1:])] if folder[0] == "~" else [shell.quote(folder)]
    return statement.format(joint.join(parts))


def _path(facts: Facts, path: str | os.PathLike[str]) -> PurePosixPath | PureWindowsPath:
    """A report may come from another system."""
    return PureWindowsPath(path) if facts.target.windows else PurePosixPath(path)


def _with_pipx(facts: Facts) -> str:
    again = command(facts, "pipx", "reinstall", facts.target.name)
    return f"run {again}, which also brings back the packages that you injected"


def _from_its_lock(facts: Facts, *destination: str) -> str:
    lock = _path(facts, facts.target.layout.own_files) / "lock.json"
    return command(facts, "envkit", "create", str(lock), "-p", *destination)


def _site(facts: Facts) -> str:
    python = facts.get(steps.PYTHON)
    return str(_path(facts, facts.target.layout.site_packages(python.series if python else "3*")))


def _new_venv(facts: Facts, site: str) -> str:
    """The list is read from the old folder, so the old Python is not needed for it."""
    target, new = facts.target, f"{facts.target.prefix}-new"
    if target.maker == "uv venv":
        python = facts.get(steps.PYTHON)
        make = ["uv", "venv", *(["--python", python.series] if python else [])]
        pip, into = ["uv", "pip"], ["--python", new]
    else:
        make = ["py" if target.windows else "python3", "-m", "venv"]
        pip, into = [str(_path(facts, new) / ("Scripts" if target.windows else "bin") / "pip")], []
    listed = command(facts, *pip, "freeze", "--path", site)[:-1] + " > old-packages.txt`"
    filled = command(facts, *pip, "install", *into, "-r", "old-packages.txt")
    return f"{command(facts, *make, new)}, {listed}, then {filled}"
